/* A stand-in libcuda.so.1, with the two states that gpurun asks about. */
static int initialised, sticky;
int cuInit(unsigned flags) { initialised = 1; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return initialised ? 0 : 3; }
int cuCtxSynchronize(void) { return initialised ? sticky : 3; }
void trip_assert(void) { sticky = 710; }
