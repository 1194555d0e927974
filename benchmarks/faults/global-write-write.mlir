// Two blocks write different values to the same elements.
// Finding: race
func.func @main(%data: memref<256xi32>, %flag: memref<1xi32>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %value = arith.index_cast %b : index to i32
    memref.store %value, %data[%t] : memref<256xi32>  // here
    gpu.terminator
  }
  return
}
