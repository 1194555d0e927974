// The last thread reads one element past a workgroup buffer, where another one lies.
// Finding: out-of-bounds
!tile = memref<64xi32, #gpu.address_space<workgroup>>
func.func @main(%data: memref<256xi32>, %flag: memref<1xi32>) {
  %c1 = arith.constant 1 : index
  %c63 = arith.constant 63 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %tile = memref.alloc() : !tile
    %other = memref.alloc() : !tile
    memref.store %one, %tile[%t] : !tile
    memref.store %zero, %other[%t] : !tile
    gpu.barrier
    %next = arith.addi %t, %c1 : index
    %mirror = arith.subi %c63, %t : index
    %value = memref.load %tile[%next] : !tile  // here
    %more = memref.load %other[%mirror] : !tile
    %sum = arith.addi %value, %more : i32
    memref.store %sum, %data[%t] : memref<256xi32>
    gpu.terminator
  }
  return
}
