/* A stand-in for HIP. The C compiler holds each definition against the declaration in HIP's own header. */
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>

#include "fake_card.h"

const char *hipGetErrorString(hipError_t status) { return "the stand-in refuses"; }
hipError_t hipInit(unsigned flags) { return flags ? hipErrorInvalidValue : hipSuccess; }
hipError_t hipGetDeviceCount(int *count) { return *count = !getenv("FAKE_NO_CARD"), hipSuccess; }
hipError_t hipSetDevice(int device) { return device ? hipErrorInvalidDevice : hipSuccess; }
hipError_t hipMalloc(void **address, size_t size) { return *address = malloc(size), hipSuccess; }
hipError_t hipFree(void *address) { return free(address), hipSuccess; }
hipError_t hipMemcpyDtoH(void *to, hipDeviceptr_t from, size_t size) { return memcpy(to, from, size), hipSuccess; }
hipError_t hipModuleUnload(hipModule_t module) { return hipSuccess; }
hipError_t hipDeviceSynchronize(void) { return getenv("FAKE_FAULT") ? hipErrorLaunchFailure : hipSuccess; }

hipError_t hipMemcpyHtoD(hipDeviceptr_t to, const void *from, size_t size) {
  return memcpy(to, from, size), hipSuccess;
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
  return *module = MODULE, memcmp(image, "\177ELF", 4) ? hipErrorInvalidImage : hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
  return *function = FUNCTION, module == MODULE && !strcmp(name, "scale") ? hipSuccess : hipErrorNotFound;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                                 unsigned block_y, unsigned block_z, unsigned shared, hipStream_t stream,
                                 void **parameters, void **extra) {
  if (function != FUNCTION || stream || extra) return hipErrorInvalidValue;
  return fake_launch(x, y, z, block_x, block_y, block_z, shared, parameters), hipSuccess;
}

hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t function, unsigned x, unsigned y, unsigned z,
                                            unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                                            hipStream_t stream, void **parameters) {
  printf("cooperative ");
  return hipModuleLaunchKernel(function, x, y, z, block_x, block_y, block_z, shared, stream, parameters, NULL);
}

hipError_t hipRuntimeGetVersion(int *version) { return *version = 60400000, hipSuccess; }
hipError_t hipDeviceGetName(char *name, int size, hipDevice_t device) { return strncpy(name, "Stand-in", size), hipSuccess; }

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
  memset(properties, 1, sizeof *properties);
  strcpy(properties->name, "gfx and more");
  return strcpy(properties->gcnArchName, "gfx90a:sramecc+:xnack-"), hipSuccess;
}
