// Only half of the first subgroup reaches a barrier.
// Finding: divergent-barrier
func.func @main(%data: memref<256xi32>, %flag: memref<1xi32>) {
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c128 = arith.constant 128 : index
  %one = arith.constant 1 : i32
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c128, %sy = %c1, %sz = %c1) {
    %low = arith.cmpi ult, %t, %c16 : index
    scf.if %low {
      gpu.barrier  // here
      memref.store %one, %data[%t] : memref<256xi32>
    }
    gpu.terminator
  }
  return
}
