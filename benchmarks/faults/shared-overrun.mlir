// The last thread reads one element past the only workgroup buffer.
// Finding: out-of-bounds
!tile = memref<64xi32, #gpu.address_space<workgroup>>
func.func @main(%data: memref<256xi32>, %flag: memref<1xi32>) {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %one = arith.constant 1 : i32
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %tile = memref.alloc() : !tile
    memref.store %one, %tile[%t] : !tile
    gpu.barrier
    %next = arith.addi %t, %c1 : index
    %value = memref.load %tile[%next] : !tile  // here
    memref.store %value, %data[%t] : memref<256xi32>
    gpu.terminator
  }
  return
}
