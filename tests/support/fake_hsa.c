/* A stand-in libhsa-runtime64.so.1, built against ROCm's own headers. FAKE_AMD="name,gfx,MiB,free MiB;..." */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "hsa/hsa.h"
#include "hsa/hsa_ext_amd.h"
static struct { char name[64], gfx[16]; size_t mib, free; } g[16];
static int order[16], visible, is_initialised;
enum { CPU = 100 };

hsa_status_t hsa_init(void) {
  const char *s = getenv("FAKE_AMD"), *rc = getenv("FAKE_HSA_RC"), *filter = getenv("ROCR_VISIBLE_DEVICES");
  int n = 0, at;
  if (rc || !s) return rc ? strtol(rc, NULL, 0) : HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  for (; s && sscanf(s, "%63[^,],%15[^,],%zu,%zu", g[n].name, g[n].gfx, &g[n].mib, &g[n].free) == 4; n++)
    if ((s = strchr(s, ';'))) s++;
  for (visible = 0; !filter && visible < n; visible++) order[visible] = visible;
  while (filter && sscanf(filter, "%d", &at) == 1 && at >= 0 && at < n) {
    order[visible++] = at;
    if ((filter = strchr(filter, ','))) filter++;
  }
  is_initialised = 1;
  return HSA_STATUS_SUCCESS;
}
hsa_status_t hsa_system_get_info(hsa_system_info_t which, void *value) {
  return is_initialised ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_NOT_INITIALIZED;
}
hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void *), void *data) {
  visit((hsa_agent_t){CPU}, data);
  for (int i = 0; i < visible; i++) visit((hsa_agent_t){order[i]}, data);
  return HSA_STATUS_SUCCESS;
}
hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t which, void *value) {
  int d = agent.handle;
  switch ((int)which) {
    case HSA_AGENT_INFO_DEVICE: *(hsa_device_type_t *)value = d == CPU ? HSA_DEVICE_TYPE_CPU : HSA_DEVICE_TYPE_GPU; break;
    case HSA_AGENT_INFO_NAME: strcpy(value, g[d].gfx); break;
    case HSA_AMD_AGENT_INFO_PRODUCT_NAME: strcpy(value, g[d].name); break;
    case HSA_AMD_AGENT_INFO_UUID: sprintf(value, "GPU-%x00000000000abcd", d + 1); break;
    case HSA_AMD_AGENT_INFO_MEMORY_AVAIL: *(uint64_t *)value = g[d].free << 20; break;
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
  return HSA_STATUS_SUCCESS;
}
/* Each GPU has a pool of its memory, and one of shared memory. */
hsa_status_t hsa_amd_agent_iterate_memory_pools(hsa_agent_t agent, hsa_status_t (*visit)(hsa_amd_memory_pool_t, void *),
                                                void *data) {
  for (int i = 0; i < 2; i++) visit((hsa_amd_memory_pool_t){2 * agent.handle + i}, data);
  return HSA_STATUS_SUCCESS;
}
hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t pool, hsa_amd_memory_pool_info_t which, void *value) {
  int is_shared = pool.handle % 2;
  if (which == HSA_AMD_MEMORY_POOL_INFO_SEGMENT)
    *(hsa_amd_segment_t *)value = is_shared ? HSA_AMD_SEGMENT_GROUP : HSA_AMD_SEGMENT_GLOBAL;
  else if (which == HSA_AMD_MEMORY_POOL_INFO_SIZE)
    *(size_t *)value = is_shared ? 65536 : g[pool.handle / 2].mib << 20;
  else
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  return HSA_STATUS_SUCCESS;
}
