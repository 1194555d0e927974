// out[r, c] = x[r, c] * scales[r], rounded and saturated to i8, one element a thread.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @quantize_rows(%x: memref<?x?xf32>, %scales: memref<?xf32>, %out: memref<?x?xi8>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %k1 = arith.constant 127.0 : f32
      %k = arith.constant -127.0 : f32
      %rows = memref.dim %x, %c0 : memref<?x?xf32>
      %cols = memref.dim %x, %c1 : memref<?x?xf32>
      %c = gpu.global_id x
      %r = gpu.global_id y
      %0 = arith.cmpi slt, %r, %rows : index
      %1 = arith.cmpi slt, %c, %cols : index
      %inside = arith.andi %0, %1 : i1
      scf.if %inside {
        %2 = memref.load %x[%r, %c] : memref<?x?xf32>
        %3 = memref.load %scales[%r] : memref<?xf32>
        %scaled = arith.mulf %2, %3 : f32
        %4 = arith.maximumf %scaled, %k : f32
        %clamped = arith.minimumf %4, %k1 : f32
        %5 = math.roundeven %clamped : f32
        %6 = arith.fptosi %5 : f32 to i8
        memref.store %6, %out[%r, %c] : memref<?x?xi8>
      }
      gpu.return
    }
  }
  func.func @main(%x: memref<?x?xf32>, %scales: memref<?xf32>, %out: memref<?x?xi8>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %c64 = arith.constant 64 : index
    %rows = memref.dim %x, %c0 : memref<?x?xf32>
    %cols = memref.dim %x, %c1 : memref<?x?xf32>
    %gx = arith.ceildivui %cols, %c64 : index
    %gy = arith.ceildivui %rows, %c4 : index
    gpu.launch_func @kernels::@quantize_rows blocks in (%gx, %gy, %c1) threads in (%c64, %c4, %c1)
        args(%x : memref<?x?xf32>, %scales : memref<?xf32>, %out : memref<?x?xi8>)
    return
  }
}
