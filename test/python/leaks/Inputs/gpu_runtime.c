// MLIR's GPU runtime calls on the host's heap, so that valgrind sees device buffers and streams.
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static void touch(void *stream) { ++*(char *)stream; }

void *mgpuStreamCreate(void) { return calloc(1, 1); }
void mgpuStreamSynchronize(void *stream) { touch(stream); }
void mgpuStreamDestroy(void *stream) { free(stream); }

void *mgpuMemAlloc(size_t bytes, void *stream, bool is_host_shared) {
  touch(stream);
  return malloc(bytes);
}

void mgpuMemFree(void *memory, void *stream) {
  touch(stream);
  free(memory);
}

void mgpuMemcpy(void *to, void *from, size_t bytes, void *stream) {
  touch(stream);
  memcpy(to, from, bytes);
}
