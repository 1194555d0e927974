// y = A @ x for a matrix in compressed rows, one row a thread.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @spmv(%starts: memref<?xi32>, %columns: memref<?xi32>, %values: memref<?xf32>,
        %x: memref<?xf32>, %y: memref<?xf32>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %zero = arith.constant 0.0 : f32
      %rows = memref.dim %y, %c0 : memref<?xf32>
      %r = gpu.global_id x
      %0 = arith.cmpi slt, %r, %rows : index
      scf.if %0 {
        %1 = memref.load %starts[%r] : memref<?xi32>
        %first = arith.index_cast %1 : i32 to index
        %2 = arith.addi %r, %c1 : index
        %3 = memref.load %starts[%2] : memref<?xi32>
        %end = arith.index_cast %3 : i32 to index
        %sum = scf.for %k = %first to %end step %c1 iter_args(%sum_in = %zero) -> f32 {
          %4 = memref.load %values[%k] : memref<?xf32>
          %5 = memref.load %columns[%k] : memref<?xi32>
          %6 = arith.index_cast %5 : i32 to index
          %7 = memref.load %x[%6] : memref<?xf32>
          %sum1 = math.fma %4, %7, %sum_in : f32
          scf.yield %sum1 : f32
        }
        memref.store %sum, %y[%r] : memref<?xf32>
      }
      gpu.return
    }
  }
  func.func @main(%starts: memref<?xi32>, %columns: memref<?xi32>, %values: memref<?xf32>,
      %x: memref<?xf32>, %y: memref<?xf32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c128 = arith.constant 128 : index
    %rows = memref.dim %y, %c0 : memref<?xf32>
    %gx = arith.ceildivui %rows, %c128 : index
    gpu.launch_func @kernels::@spmv blocks in (%gx, %c1, %c1) threads in (%c128, %c1, %c1)
        args(%starts : memref<?xi32>, %columns : memref<?xi32>, %values : memref<?xf32>,
            %x : memref<?xf32>, %y : memref<?xf32>)
    return
  }
}
