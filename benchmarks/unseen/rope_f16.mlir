// Rotary embedding in place: each thread turns one pair of x[token, head, :].
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @rope(%x: memref<?x?x?xf16>, %cos: memref<?x?xf32>, %sin: memref<?x?xf32>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %tokens = memref.dim %x, %c0 : memref<?x?x?xf16>
      %heads = memref.dim %x, %c1 : memref<?x?x?xf16>
      %pairs = memref.dim %cos, %c1 : memref<?x?xf32>
      %0 = arith.muli %tokens, %heads : index
      %count = arith.muli %0, %pairs : index
      %i = gpu.global_id x
      %1 = arith.cmpi slt, %i, %count : index
      scf.if %1 {
        %pair = arith.remui %i, %pairs : index
        %row = arith.divui %i, %pairs : index
        %head = arith.remui %row, %heads : index
        %token = arith.divui %row, %heads : index
        %even = arith.muli %pair, %c2 : index
        %odd = arith.addi %even, %c1 : index
        %2 = memref.load %x[%token, %head, %even] : memref<?x?x?xf16>
        %a = arith.extf %2 : f16 to f32
        %3 = memref.load %x[%token, %head, %odd] : memref<?x?x?xf16>
        %b = arith.extf %3 : f16 to f32
        %c = memref.load %cos[%token, %pair] : memref<?x?xf32>
        %s = memref.load %sin[%token, %pair] : memref<?x?xf32>
        %4 = arith.mulf %a, %c : f32
        %5 = arith.mulf %b, %s : f32
        %6 = arith.subf %4, %5 : f32
        %7 = arith.truncf %6 : f32 to f16
        memref.store %7, %x[%token, %head, %even] : memref<?x?x?xf16>
        %8 = arith.mulf %a, %s : f32
        %9 = arith.mulf %b, %c : f32
        %10 = arith.addf %8, %9 : f32
        %11 = arith.truncf %10 : f32 to f16
        memref.store %11, %x[%token, %head, %odd] : memref<?x?x?xf16>
      }
      gpu.return
    }
  }
  func.func @main(%x: memref<?x?x?xf16>, %cos: memref<?x?xf32>, %sin: memref<?x?xf32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c256 = arith.constant 256 : index
    %tokens = memref.dim %x, %c0 : memref<?x?x?xf16>
    %heads = memref.dim %x, %c1 : memref<?x?x?xf16>
    %pairs = memref.dim %cos, %c1 : memref<?x?xf32>
    %0 = arith.muli %tokens, %heads : index
    %count = arith.muli %0, %pairs : index
    %gx = arith.ceildivui %count, %c256 : index
    gpu.launch_func @kernels::@rope blocks in (%gx, %c1, %c1) threads in (%c256, %c1, %c1)
        args(%x : memref<?x?x?xf16>, %cos : memref<?x?xf32>, %sin : memref<?x?xf32>)
    return
  }
}
