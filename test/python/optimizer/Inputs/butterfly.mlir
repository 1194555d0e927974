// Shuffles of each mode, by a distance that the loop changes.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @butterfly(%x: memref<?xi32>, %out: memref<?xi32>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c32 = arith.constant 32 : index
      %c40 = arith.constant 40 : index
      %c1_i32 = arith.constant 1 : i32
      %c3_i32 = arith.constant 3 : i32
      %c5_i32 = arith.constant 5 : i32
      %c7_i32 = arith.constant 7 : i32
      %c32_i32 = arith.constant 32 : i32
      %n = memref.dim %x, %c0 : memref<?xi32>
      %i = gpu.global_id x
      %0 = arith.cmpi slt, %i, %n : index
      %v = scf.if %0 -> i32 {
        %v1 = memref.load %x[%i] : memref<?xi32>
        scf.yield %v1 : i32
      } else {
        scf.yield %c1_i32 : i32
      }
      %1 = arith.remui %n, %c40 : index
      %v2 = scf.for %k = %c0 to %1 step %c1 iter_args(%v_in = %v) -> i32 {
        %2 = arith.muli %v_in, %c3_i32 : i32
        %3 = arith.index_cast %k : index to i32
        %other, %valid = gpu.shuffle xor %v_in, %3, %c32_i32 : i32
        %4 = arith.addi %2, %other : i32
        %5 = arith.index_cast %k : index to i32
        %other1, %valid1 = gpu.shuffle down %v_in, %5, %c32_i32 : i32
        %6 = arith.muli %other1, %c5_i32 : i32
        %7 = arith.addi %4, %6 : i32
        %8 = arith.index_cast %k : index to i32
        %other2, %valid2 = gpu.shuffle up %v_in, %8, %c32_i32 : i32
        %9 = arith.muli %other2, %c7_i32 : i32
        %10 = arith.addi %7, %9 : i32
        %11 = arith.remui %k, %c32 : index
        %12 = arith.index_cast %11 : index to i32
        %other3, %valid3 = gpu.shuffle idx %v_in, %12, %c32_i32 : i32
        %v3 = arith.addi %10, %other3 : i32
        scf.yield %v3 : i32
      }
      %13 = arith.cmpi slt, %i, %n : index
      scf.if %13 {
        memref.store %v2, %out[%i] : memref<?xi32>
      }
      gpu.return
    }
  }
  func.func @main(%x: memref<?xi32>, %out: memref<?xi32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c128 = arith.constant 128 : index
    %n = memref.dim %x, %c0 : memref<?xi32>
    %gx = arith.ceildivui %n, %c128 : index
    gpu.launch_func @kernels::@butterfly blocks in (%gx, %c1, %c1) threads in (%c128, %c1, %c1)
        args(%x : memref<?xi32>, %out : memref<?xi32>)
    return
  }
}
