// 32-bit arithmetic that overflows between neighbours, and signed divisions around zero.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @wrapping(%x: memref<?xi32>, %out: memref<?xi32>) kernel {
      %c0 = arith.constant 0 : index
      %c3 = arith.constant 3 : index
      %c1024 = arith.constant 1024 : index
      %c4_i32 = arith.constant 4 : i32
      %c8_i32 = arith.constant 8 : i32
      %c70_i32 = arith.constant 70 : i32
      %c2147483630_i32 = arith.constant 2147483630 : i32
      %n = memref.dim %x, %c0 : memref<?xi32>
      %i = gpu.global_id x
      %0 = arith.cmpi slt, %i, %n : index
      scf.if %0 {
        %1 = arith.index_cast %i : index to i32
        %big = arith.addi %1, %c2147483630_i32 : i32
        %2 = arith.index_cast %i : index to i32
        %near = arith.subi %2, %c70_i32 : i32
        %3 = arith.index_cast %big : i32 to index
        %4 = arith.divui %3, %c1024 : index
        %5 = arith.index_cast %4 : index to i32
        %6 = arith.divsi %big, %c8_i32 : i32
        %7 = arith.addi %5, %6 : i32
        %8 = arith.divsi %near, %c4_i32 : i32
        %9 = arith.addi %7, %8 : i32
        %10 = arith.remsi %near, %c8_i32 : i32
        %11 = arith.addi %9, %10 : i32
        %12 = arith.index_cast %i : index to i8
        %13 = arith.extsi %12 : i8 to i32
        %14 = arith.addi %11, %13 : i32
        %15 = arith.divui %i, %c3 : index
        %16 = memref.load %x[%15] : memref<?xi32>
        %17 = arith.addi %14, %16 : i32
        memref.store %17, %out[%i] : memref<?xi32>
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
    gpu.launch_func @kernels::@wrapping blocks in (%gx, %c1, %c1) threads in (%c64, %c1, %c1)
        args(%x : memref<?xi32>, %out : memref<?xi32>)
    return
  }
}
