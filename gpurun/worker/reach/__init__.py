"""Records what each case reaches, for --save-map. It needs no pytest, so that it can follow a child process too."""
