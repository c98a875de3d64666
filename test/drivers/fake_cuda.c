/* A stand-in for the CUDA driver. The C compiler holds each definition against the declaration in cuda.h. */
#include <cuda.h>

#include "fake_card.h"

CUresult cuGetErrorString(CUresult status, const char **text) { return *text = "the stand-in refuses", CUDA_SUCCESS; }
CUresult cuInit(unsigned flags) { return getenv("FAKE_NO_CARD") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return *device = ordinal, CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { return *context = MODULE, CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { return context == MODULE ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT; }
CUresult cuMemAlloc(CUdeviceptr *address, size_t size) { return *address = (CUdeviceptr)malloc(size), CUDA_SUCCESS; }
CUresult cuMemFree(CUdeviceptr address) { return free((void *)address), CUDA_SUCCESS; }
CUresult cuModuleUnload(CUmodule module) { return CUDA_SUCCESS; }
CUresult cuCtxSynchronize(void) { return getenv("FAKE_FAULT") ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS; }

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) {
  return memcpy((void *)to, from, size), CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) { return memcpy(to, (void *)from, size), CUDA_SUCCESS; }

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
  int has_log = count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER && options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES;
  return *module = MODULE, has_log && strstr(image, ".entry") ? CUDA_SUCCESS : CUDA_ERROR_INVALID_PTX;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return *function = FUNCTION, module == MODULE && !strcmp(name, "scale") ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned block_x, unsigned block_y,
                        unsigned block_z, unsigned shared, CUstream stream, void **parameters, void **extra) {
  if (function != FUNCTION || stream || extra) return CUDA_ERROR_INVALID_VALUE;
  return fake_launch(x, y, z, block_x, block_y, block_z, shared, parameters), CUDA_SUCCESS;
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                                   unsigned block_y, unsigned block_z, unsigned shared, CUstream stream,
                                   void **parameters) {
  printf("cooperative ");
  return cuLaunchKernel(function, x, y, z, block_x, block_y, block_z, shared, stream, parameters, NULL);
}

CUresult cuDriverGetVersion(int *version) { return *version = 12080, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char *name, int size, CUdevice device) { return strncpy(name, "Stand-in", size), CUDA_SUCCESS; }

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 8 : 6;
  int is_known = *value == 8 || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR;
  return is_known ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
