/* What the stand-ins for both drivers share: host memory as the card's, and one kernel. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MODULE ((void *)0x100)
#define FUNCTION ((void *)0x200)

/* Reports the launch, and acts as `scale(float *x, int n, float factor)` with Triton's two last pointers. */
static void fake_launch(unsigned x, unsigned y, unsigned z, unsigned block_x, unsigned block_y, unsigned block_z,
                        unsigned shared, void **parameters) {
  printf("grid %u %u %u block %u %u %u shared %u scratch %lu %lu\n", x, y, z, block_x, block_y, block_z, shared,
         *(uint64_t *)parameters[3], *(uint64_t *)parameters[4]);
  for (int i = 0; i < *(int *)parameters[1]; i++) (*(float **)parameters[0])[i] *= *(float *)parameters[2];
}
