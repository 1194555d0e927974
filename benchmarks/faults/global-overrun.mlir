// The last thread writes one element past the array.
// Finding: out-of-bounds
func.func @main(%data: memref<256xi32>, %flag: memref<1xi32>) {
  %c1 = arith.constant 1 : index
  %c256 = arith.constant 256 : index
  %one = arith.constant 1 : i32
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c256, %sy = %c1, %sz = %c1) {
    %next = arith.addi %t, %c1 : index
    memref.store %one, %data[%next] : memref<256xi32>  // here
    gpu.terminator
  }
  return
}
