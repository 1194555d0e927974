// Each block adds to the same elements under a spin lock. Nothing is wrong.
// Finding: none
func.func @main(%data: memref<256xi32>, %flag: memref<1xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c128 = arith.constant 128 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c4, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c128, %sy = %c1, %sz = %c1) {
    %leads = arith.cmpi eq, %t, %c0 : index
    scf.if %leads {
      scf.while : () -> () {
        %was = memref.atomic_rmw assign %one, %flag[%c0] : (i32, memref<1xi32>) -> i32
        %busy = arith.cmpi ne, %was, %zero : i32
        scf.condition(%busy)
      } do {
        scf.yield
      }
    }
    gpu.barrier
    %count = memref.load %data[%t] : memref<256xi32>
    %more = arith.addi %count, %one : i32
    memref.store %more, %data[%t] : memref<256xi32>
    gpu.barrier
    scf.if %leads {
      %was = memref.atomic_rmw assign %zero, %flag[%c0] : (i32, memref<1xi32>) -> i32
    }
    gpu.terminator
  }
  return
}
