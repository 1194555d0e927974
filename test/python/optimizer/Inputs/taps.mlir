// A filter whose taps check their own bounds.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @taps(%x: memref<?xi32>, %out: memref<?xi32>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c5 = arith.constant 5 : index
      %c0_i32 = arith.constant 0 : i32
      %c3_i32 = arith.constant 3 : i32
      %n = memref.dim %x, %c0 : memref<?xi32>
      %i = gpu.global_id x
      %0 = arith.cmpi slt, %i, %n : index
      scf.if %0 {
        %s = scf.for %k = %c0 to %c5 step %c1 iter_args(%s_in = %c0_i32) -> i32 {
          %1 = arith.addi %i, %k : index
          %at = arith.subi %1, %c2 : index
          %2 = arith.cmpi sge, %at, %c0 : index
          %3 = arith.cmpi slt, %at, %n : index
          %inside = arith.andi %2, %3 : i1
          %s1 = scf.if %inside -> i32 {
            %4 = arith.muli %s_in, %c3_i32 : i32
            %5 = memref.load %x[%at] : memref<?xi32>
            %s2 = arith.addi %4, %5 : i32
            scf.yield %s2 : i32
          } else {
            scf.yield %s_in : i32
          }
          scf.yield %s1 : i32
        }
        memref.store %s, %out[%i] : memref<?xi32>
      }
      gpu.return
    }
  }
  func.func @main(%x: memref<?xi32>, %out: memref<?xi32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %n = memref.dim %x, %c0 : memref<?xi32>
    %gx = arith.ceildivui %n, %c64 : index
    gpu.launch_func @kernels::@taps blocks in (%gx, %c1, %c1) threads in (%c64, %c1, %c1)
        args(%x : memref<?xi32>, %out : memref<?xi32>)
    return
  }
}
