/* A stand-in libcuda.so.1, with the two states that gpurun asks about, and the calls that load its empty kernel. */
static int initialised, sticky;
int cuInit(unsigned flags) { initialised = 1; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return initialised ? 0 : 3; }
int cuCtxSynchronize(void) { return initialised ? sticky : 3; }
void trip_assert(void) { sticky = 710; }
int cuModuleLoadData(void **module, const char *ptx) { *module = (void *)ptx; return 0; }
int cuModuleGetFunction(void **function, void *module, const char *name) { *function = module; return 0; }
int cuCtxGetDevice(int *device) { *device = 0; return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) { *value = 0; return 0; }
int cuFuncSetAttribute(void *function, int attribute, int value) { return 0; }
int cuFuncGetName(const char **name, const char *function) { *name = function; return *function ? 0 : 400; }
