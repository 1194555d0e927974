// The barrier at the end of a tiled loop is missing.
// Finding: race
!tile = memref<64xi32, #gpu.address_space<workgroup>>
func.func @main(%data: memref<256xi32>, %flag: memref<1xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c63 = arith.constant 63 : index
  %c64 = arith.constant 64 : index
  %c256 = arith.constant 256 : index
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %tile = memref.alloc() : !tile
    %mirror = arith.subi %c63, %t : index
    scf.for %start = %c0 to %c256 step %c64 {
      %at = arith.addi %start, %t : index
      %value = memref.load %data[%at] : memref<256xi32>
      memref.store %value, %tile[%t] : !tile  // here
      gpu.barrier
      %other = memref.load %tile[%mirror] : !tile  // here
      memref.store %other, %data[%at] : memref<256xi32>
    }
    gpu.terminator
  }
  return
}
