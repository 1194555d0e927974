// A counter steps over the value that would end its loop.
// Finding: step-limit
func.func @main(%data: memref<256xi32>, %flag: memref<1xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %one = arith.constant 1 : i32
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %start = memref.load %flag[%c0] : memref<1xi32>
    %end = scf.while (%count = %start) : (i32) -> i32 {
      %goes_on = arith.cmpi ne, %count, %one : i32
      scf.condition(%goes_on) %count : i32
    } do {
    ^bb0(%count: i32):
      %two = arith.addi %one, %one : i32
      %next = arith.addi %count, %two : i32
      scf.yield %next : i32
    }
    memref.store %end, %data[%t] : memref<256xi32>
    gpu.terminator
  }
  return
}
