// The atomics of a spin lock neither acquire nor release.
// Finding: race
func.func @main(%data: memref<256xi32>, %flag: memref<1xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c128 = arith.constant 128 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c4, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c128, %sy = %c1, %sz = %c1) {
    %address = memref.extract_aligned_pointer_as_index %flag : memref<1xi32> -> index
    %bits = arith.index_cast %address : index to i64
    %pointer = llvm.inttoptr %bits : i64 to !llvm.ptr
    %leads = arith.cmpi eq, %t, %c0 : index
    scf.if %leads {
      scf.while : () -> () {
        %was = llvm.atomicrmw xchg %pointer, %one monotonic : !llvm.ptr, i32
        %busy = arith.cmpi ne, %was, %zero : i32
        scf.condition(%busy)
      } do {
        scf.yield
      }
    }
    gpu.barrier
    %count = memref.load %data[%t] : memref<256xi32>  // here
    %more = arith.addi %count, %one : i32
    memref.store %more, %data[%t] : memref<256xi32>  // here
    gpu.barrier
    scf.if %leads {
      %was = llvm.atomicrmw xchg %pointer, %zero monotonic : !llvm.ptr, i32
    }
    gpu.terminator
  }
  return
}
