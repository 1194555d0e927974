// A shuffle and a block reduction, in the odd blocks alone.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @lanes(%x: memref<?xi32>, %out: memref<?xi32>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c0_i32 = arith.constant 0 : i32
      %c3_i32 = arith.constant 3 : i32
      %c5_i32 = arith.constant 5 : i32
      %c32_i32 = arith.constant 32 : i32
      %n = memref.dim %x, %c0 : memref<?xi32>
      %i = gpu.global_id x
      %0 = arith.cmpi slt, %i, %n : index
      %v = scf.if %0 -> i32 {
        %v1 = memref.load %x[%i] : memref<?xi32>
        scf.yield %v1 : i32
      } else {
        scf.yield %c0_i32 : i32
      }
      %1 = gpu.block_id x
      %2 = arith.remui %1, %c2 : index
      %3 = arith.cmpi eq, %2, %c1 : index
      %v2 = scf.if %3 -> i32 {
        %4 = arith.muli %v, %c3_i32 : i32
        %other, %valid = gpu.shuffle xor %v, %c5_i32, %c32_i32 : i32
        %5 = arith.addi %4, %other : i32
        %6 = gpu.all_reduce maxsi %v uniform {} : (i32) -> i32
        %v3 = arith.addi %5, %6 : i32
        scf.yield %v3 : i32
      } else {
        scf.yield %v : i32
      }
      %7 = arith.cmpi slt, %i, %n : index
      scf.if %7 {
        memref.store %v2, %out[%i] : memref<?xi32>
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
    gpu.launch_func @kernels::@lanes blocks in (%gx, %c1, %c1) threads in (%c64, %c1, %c1)
        args(%x : memref<?xi32>, %out : memref<?xi32>)
    return
  }
}
