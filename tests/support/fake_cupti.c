/* A stand-in libcupti. It is compiled against NVIDIA's own headers, so its ids and layouts are the real ones. */
#include <cupti.h>

static CUpti_CallbackFunc subscriber;
static char enabled[CUPTI_DRIVER_TRACE_CBID_SIZE];

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data) {
    if (subscriber) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    subscriber = callback;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
    subscriber = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    enabled[id] = on && domain == CUPTI_CB_DOMAIN_DRIVER_API;
    return CUPTI_SUCCESS;
}

static void call(CUpti_CallbackId id, const void *parameters, const char *symbol) {
    CUpti_CallbackData data = {.functionParams = parameters, .symbolName = symbol, .context = (CUcontext)1};
    for (data.callbackSite = CUPTI_API_ENTER; data.callbackSite <= CUPTI_API_EXIT; data.callbackSite++)
        if (subscriber && enabled[id]) subscriber(0, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}

/* Each gives 1 if the kernel that was asked for is the one that would run. */
#define LAUNCH(name, api)                                              \
    int name(const char *symbol) {                                     \
        api##_params parameters = {.f = (CUfunction)symbol};           \
        call(CUPTI_DRIVER_TRACE_CBID_##api, &parameters, symbol);      \
        return parameters.f == (CUfunction)symbol;                     \
    }
LAUNCH(launch, cuLaunchKernel)
LAUNCH(launch_per_thread, cuLaunchKernel_ptsz)
LAUNCH(launch_cooperative, cuLaunchCooperativeKernel)
LAUNCH(launch_cooperative_per_thread, cuLaunchCooperativeKernel_ptsz)
LAUNCH(launch_ex, cuLaunchKernelEx)
LAUNCH(launch_ex_per_thread, cuLaunchKernelEx_ptsz)

void add_kernel_node(const char *symbol) {
    CUDA_KERNEL_NODE_PARAMS kernel = {.kern = (CUkernel)symbol};
    cuGraphAddKernelNode_v2_params parameters = {.nodeParams = &kernel};
    call(CUPTI_DRIVER_TRACE_CBID_cuGraphAddKernelNode_v2, &parameters, 0);
}

/* With no symbol, it is a node that copies. */
void add_node(const char *symbol) {
    CUgraphNodeParams node = {.type = symbol ? CU_GRAPH_NODE_TYPE_KERNEL : CU_GRAPH_NODE_TYPE_MEMCPY};
    node.kernel.func = (CUfunction)symbol;
    cuGraphAddNode_v2_params parameters = {.nodeParams = &node};
    call(CUPTI_DRIVER_TRACE_CBID_cuGraphAddNode_v2, &parameters, 0);
}

void instantiate_graph(long handle) {
    CUgraphExec graph = (CUgraphExec)handle;
    cuGraphInstantiateWithFlags_params parameters = {.phGraphExec = &graph};
    call(CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags, &parameters, 0);
}

void replay_graph(long handle) {
    cuGraphLaunch_params parameters = {.hGraph = (CUgraphExec)handle};
    call(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, &parameters, 0);
}
