// out[n, p, c] = x[n, c, p], with one flat index over the output.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @channels_last(%x: memref<?x?x?xf16>, %out: memref<?x?x?xf16>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %channels = memref.dim %x, %c1 : memref<?x?x?xf16>
      %pixels = memref.dim %x, %c2 : memref<?x?x?xf16>
      %0 = memref.dim %x, %c0 : memref<?x?x?xf16>
      %1 = arith.muli %0, %channels : index
      %count = arith.muli %1, %pixels : index
      %i = gpu.global_id x
      %2 = arith.cmpi slt, %i, %count : index
      scf.if %2 {
        %c = arith.remui %i, %channels : index
        %rest = arith.divui %i, %channels : index
        %p = arith.remui %rest, %pixels : index
        %n = arith.divui %rest, %pixels : index
        %3 = memref.load %x[%n, %c, %p] : memref<?x?x?xf16>
        memref.store %3, %out[%n, %p, %c] : memref<?x?x?xf16>
      }
      gpu.return
    }
  }
  func.func @main(%x: memref<?x?x?xf16>, %out: memref<?x?x?xf16>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c256 = arith.constant 256 : index
    %channels = memref.dim %x, %c1 : memref<?x?x?xf16>
    %pixels = memref.dim %x, %c2 : memref<?x?x?xf16>
    %0 = memref.dim %x, %c0 : memref<?x?x?xf16>
    %1 = arith.muli %0, %channels : index
    %count = arith.muli %1, %pixels : index
    %gx = arith.ceildivui %count, %c256 : index
    gpu.launch_func @kernels::@channels_last blocks in (%gx, %c1, %c1) threads in (%c256, %c1, %c1)
        args(%x : memref<?x?x?xf16>, %out : memref<?x?x?xf16>)
    return
  }
}
