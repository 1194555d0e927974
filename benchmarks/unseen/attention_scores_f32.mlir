// out[h] = q[h] @ transpose(keys[h]) / 8, one score a thread.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @attention_scores(%q: memref<?x?x?xf32>, %keys: memref<?x?x?xf32>,
        %out: memref<?x?x?xf32>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %zero = arith.constant 0.0 : f32
      %k = arith.constant 0.125 : f32
      %rows = memref.dim %out, %c1 : memref<?x?x?xf32>
      %cols = memref.dim %out, %c2 : memref<?x?x?xf32>
      %j = gpu.global_id x
      %i = gpu.global_id y
      %h = gpu.block_id z
      %0 = arith.cmpi slt, %i, %rows : index
      %1 = arith.cmpi slt, %j, %cols : index
      %inside = arith.andi %0, %1 : i1
      scf.if %inside {
        %depth = memref.dim %q, %c2 : memref<?x?x?xf32>
        %dot = scf.for %d = %c0 to %depth step %c1 iter_args(%dot_in = %zero) -> f32 {
          %2 = memref.load %q[%h, %i, %d] : memref<?x?x?xf32>
          %3 = memref.load %keys[%h, %j, %d] : memref<?x?x?xf32>
          %dot1 = math.fma %2, %3, %dot_in : f32
          scf.yield %dot1 : f32
        }
        %4 = arith.mulf %dot, %k : f32
        memref.store %4, %out[%h, %i, %j] : memref<?x?x?xf32>
      }
      gpu.return
    }
  }
  func.func @main(%q: memref<?x?x?xf32>, %keys: memref<?x?x?xf32>, %out: memref<?x?x?xf32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c16 = arith.constant 16 : index
    %heads = memref.dim %out, %c0 : memref<?x?x?xf32>
    %rows = memref.dim %out, %c1 : memref<?x?x?xf32>
    %cols = memref.dim %out, %c2 : memref<?x?x?xf32>
    %gx = arith.ceildivui %cols, %c16 : index
    %gy = arith.ceildivui %rows, %c16 : index
    gpu.launch_func @kernels::@attention_scores blocks in (%gx, %gy, %heads) threads in (%c16, %c16, %c1)
        args(%q : memref<?x?x?xf32>, %keys : memref<?x?x?xf32>, %out : memref<?x?x?xf32>)
    return
  }
}
