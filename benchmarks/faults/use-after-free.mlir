// A kernel writes to a buffer that the host has freed.
// Finding: use-after-free
func.func @main(%data: memref<256xi32>, %flag: memref<1xi32>) {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %one = arith.constant 1 : i32
  %buffer = gpu.alloc () : memref<64xi32>
  gpu.dealloc %buffer : memref<64xi32>  // here
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    memref.store %one, %buffer[%t] : memref<64xi32>
    gpu.terminator
  }
  return
}
