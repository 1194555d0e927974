// Branches on data, with a division and a gather that only their own side may run.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @branches(%x: memref<?xi32>, %out: memref<?xi32>) kernel {
      %c0 = arith.constant 0 : index
      %c0_i32 = arith.constant 0 : i32
      %c3_i32 = arith.constant 3 : i32
      %c7_i32 = arith.constant 7 : i32
      %c16_i32 = arith.constant 16 : i32
      %c1000_i32 = arith.constant 1000 : i32
      %n = memref.dim %x, %c0 : memref<?xi32>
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
        %v = memref.load %x[%9] : memref<?xi32>
        %10 = arith.cmpi sgt, %v, %c0_i32 : i32
        %v1 = scf.if %10 -> i32 {
          %11 = arith.index_cast %n : index to i32
          %12 = arith.cmpi slt, %v, %11 : i32
          %v2 = scf.if %12 -> i32 {
            %13 = arith.index_cast %v : i32 to index
            %14 = memref.load %x[%13] : memref<?xi32>
            %15 = arith.divsi %c1000_i32, %v : i32
            %v3 = arith.addi %14, %15 : i32
            scf.yield %v3 : i32
          } else {
            %16 = arith.index_cast %i : i32 to index
            %17 = memref.load %out[%16] : memref<?xi32>
            %18 = arith.muli %17, %c3_i32 : i32
            %19 = arith.index_cast %i : i32 to index
            memref.store %18, %out[%19] : memref<?xi32>
            scf.yield %v : i32
          }
          scf.yield %v2 : i32
        } else {
          %20 = arith.remsi %v, %c7_i32 : i32
          %21 = arith.divsi %i, %c16_i32 : i32
          %v4 = arith.subi %20, %21 : i32
          scf.yield %v4 : i32
        }
        %22 = arith.index_cast %i : i32 to index
        %23 = memref.load %out[%22] : memref<?xi32>
        %24 = arith.addi %23, %v1 : i32
        %25 = arith.index_cast %i : i32 to index
        memref.store %24, %out[%25] : memref<?xi32>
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
    gpu.launch_func @kernels::@branches blocks in (%gx, %c1, %c1) threads in (%c64, %c1, %c1)
        args(%x : memref<?xi32>, %out : memref<?xi32>)
    return
  }
}
