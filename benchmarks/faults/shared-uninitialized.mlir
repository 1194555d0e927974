// Half of the tile is written, and the other half is read.
// Finding: uninitialized-read
!tile = memref<64xi32, #gpu.address_space<workgroup>>
func.func @main(%data: memref<256xi32>, %flag: memref<1xi32>) {
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %c63 = arith.constant 63 : index
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1) {
    %tile = memref.alloc() : !tile
    %value = memref.load %data[%t] : memref<256xi32>
    memref.store %value, %tile[%t] : !tile
    gpu.barrier
    %mirror = arith.subi %c63, %t : index
    %stale = memref.load %tile[%mirror] : !tile  // here
    memref.store %stale, %data[%t] : memref<256xi32>
    gpu.terminator
  }
  return
}
