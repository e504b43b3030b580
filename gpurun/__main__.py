from gpurun.cli import main

main()
