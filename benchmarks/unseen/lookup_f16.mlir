// out[i] = table[codes[i]], with 32-bit indices as CUDA code has them.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @lookup(%table: memref<?xf16>, %codes: memref<?xi16>, %out: memref<?xf16>) kernel {
      %c0 = arith.constant 0 : index
      %n = memref.dim %codes, %c0 : memref<?xi16>
      %0 = gpu.block_id x
      %1 = arith.index_cast %0 : index to i32
      %2 = gpu.block_dim x
      %3 = arith.index_cast %2 : index to i32
      %4 = arith.muli %1, %3 : i32
      %5 = gpu.thread_id x
      %6 = arith.index_cast %5 : index to i32
      %i = arith.addi %4, %6 : i32
      %7 = arith.index_cast %n : index to i32
      %8 = arith.cmpi slt, %i, %7 : i32
      scf.if %8 {
        %9 = arith.index_cast %i : i32 to index
        %10 = memref.load %codes[%9] : memref<?xi16>
        %code = arith.index_castui %10 : i16 to index
        %11 = memref.load %table[%code] : memref<?xf16>
        %12 = arith.index_cast %i : i32 to index
        memref.store %11, %out[%12] : memref<?xf16>
      }
      gpu.return
    }
  }
  func.func @main(%table: memref<?xf16>, %codes: memref<?xi16>, %out: memref<?xf16>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c512 = arith.constant 512 : index
    %n = memref.dim %codes, %c0 : memref<?xi16>
    %gx = arith.ceildivui %n, %c512 : index
    gpu.launch_func @kernels::@lookup blocks in (%gx, %c1, %c1) threads in (%c512, %c1, %c1)
        args(%table : memref<?xf16>, %codes : memref<?xi16>, %out : memref<?xf16>)
    return
  }
}
