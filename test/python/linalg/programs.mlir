// Functions for test_linalg_programs.py, which says what each must return.

// Pooling reads a window, and has an operand that only gives its size.
func.func @max_pool(%x: tensor<2x9x9x8xf32>) -> tensor<2x4x4x8xf32> {
  %low = arith.constant -1.0e30 : f32
  %window = tensor.empty() : tensor<3x3xf32>
  %empty = tensor.empty() : tensor<2x4x4x8xf32>
  %init = linalg.fill ins(%low : f32) outs(%empty : tensor<2x4x4x8xf32>) -> tensor<2x4x4x8xf32>
  %y = linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%x, %window : tensor<2x9x9x8xf32>, tensor<3x3xf32>)
      outs(%init : tensor<2x4x4x8xf32>) -> tensor<2x4x4x8xf32>
  return %y : tensor<2x4x4x8xf32>
}

// -----

func.func @convolution(%x: tensor<1x8x8x8xf16>, %w: tensor<3x3x8x16xf16>, %start: tensor<1x6x6x16xf32>)
    -> tensor<1x6x6x16xf32> {
  %y = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<1x8x8x8xf16>, tensor<3x3x8x16xf16>)
      outs(%start : tensor<1x6x6x16xf32>) -> tensor<1x6x6x16xf32>
  return %y : tensor<1x6x6x16xf32>
}

// -----

func.func @depthwise(%x: tensor<2x4x7x7xf32>, %w: tensor<4x3x3xf32>, %start: tensor<2x4x5x5xf32>)
    -> tensor<2x4x5x5xf32> {
  %y = linalg.depthwise_conv_2d_nchw_chw ins(%x, %w : tensor<2x4x7x7xf32>, tensor<4x3x3xf32>)
      outs(%start : tensor<2x4x5x5xf32>) -> tensor<2x4x5x5xf32>
  return %y : tensor<2x4x5x5xf32>
}

// -----

// The factors are computed, so they go through temporaries.
func.func @quantized_matmul(%a: tensor<9x20xi8>, %b: tensor<20x12xi8>, %start: tensor<9x12xi32>)
    -> tensor<9x12xi32> {
  %three = arith.constant 3 : i32
  %y = linalg.quantized_matmul ins(%a, %b, %three, %three : tensor<9x20xi8>, tensor<20x12xi8>, i32, i32)
      outs(%start : tensor<9x12xi32>) -> tensor<9x12xi32>
  return %y : tensor<9x12xi32>
}

// -----

// Two results that depend on each other.
func.func @argmax(%x: tensor<5x300xf32>) -> (tensor<5xf32>, tensor<5xi32>) {
  %peaks = arith.constant dense<0xFF800000> : tensor<5xf32>
  %places = arith.constant dense<0> : tensor<5xi32>
  %y:2 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<5x300xf32>) outs(%peaks, %places : tensor<5xf32>, tensor<5xi32>) {
  ^bb0(%v: f32, %peak: f32, %place: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %higher = arith.cmpf ogt, %v, %peak : f32
    %next_peak = arith.maximumf %v, %peak : f32
    %next_place = arith.select %higher, %here, %place : i32
    linalg.yield %next_peak, %next_place : f32, i32
  } -> (tensor<5xf32>, tensor<5xi32>)
  return %y#0, %y#1 : tensor<5xf32>, tensor<5xi32>
}

// -----

func.func @last_argmin(%x: tensor<40x12xi32>) -> (tensor<12xi32>, tensor<12xi64>) {
  %lows = arith.constant dense<1000> : tensor<12xi32>
  %places = arith.constant dense<-1> : tensor<12xi64>
  %y:2 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (j)>],
      iterator_types = ["reduction", "parallel"]}
      ins(%x : tensor<40x12xi32>) outs(%lows, %places : tensor<12xi32>, tensor<12xi64>) {
  ^bb0(%v: i32, %low: i32, %place: i64):
    %i = linalg.index 0 : index
    %here = arith.index_cast %i : index to i64
    %no_higher = arith.cmpi sge, %low, %v : i32
    %next_low = arith.select %no_higher, %v, %low : i32
    %next_place = arith.select %no_higher, %here, %place : i64
    linalg.yield %next_low, %next_place : i32, i64
  } -> (tensor<12xi32>, tensor<12xi64>)
  return %y#0, %y#1 : tensor<12xi32>, tensor<12xi64>
}

// -----

// The elements that no step writes keep their values.
func.func @set_diagonal(%x: tensor<6x6xf32>) -> tensor<6x6xf32> {
  %one = arith.constant 1.0 : f32
  %length = tensor.empty() : tensor<6xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]}
      ins(%length : tensor<6xf32>) outs(%x : tensor<6x6xf32>) {
  ^bb0(%unused: f32, %old: f32):
    linalg.yield %one : f32
  } -> tensor<6x6xf32>
  return %y : tensor<6x6xf32>
}

// -----

// The order of the steps matters.
func.func @horner(%x: tensor<70x6xf32>, %start: tensor<70xf32>) -> tensor<70xf32> {
  %half = arith.constant 0.5 : f32
  %y = linalg.reduce ins(%x : tensor<70x6xf32>) outs(%start : tensor<70xf32>) dimensions = [1]
    (%v: f32, %sum: f32) {
      %scaled = arith.mulf %sum, %half : f32
      %next = arith.addf %scaled, %v : f32
      linalg.yield %next : f32
    }
  return %y : tensor<70xf32>
}

// -----

// Several steps add to one element.
func.func @polynomial_product(%a: tensor<7xf32>, %b: tensor<5xf32>) -> tensor<11xf32> {
  %zeros = arith.constant dense<0.0> : tensor<11xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i + j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%a, %b : tensor<7xf32>, tensor<5xf32>) outs(%zeros : tensor<11xf32>) {
  ^bb0(%p: f32, %q: f32, %sum: f32):
    %product = arith.mulf %p, %q : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<11xf32>
  return %y : tensor<11xf32>
}

// -----

func.func @embedding(%table: tensor<10x16xf16>, %rows: tensor<?xi32>) -> tensor<?x16xf16> {
  %c0 = arith.constant 0 : index
  %count = tensor.dim %rows, %c0 : tensor<?xi32>
  %empty = tensor.empty(%count) : tensor<?x16xf16>
  %y = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%rows : tensor<?xi32>) outs(%empty : tensor<?x16xf16>) {
  ^bb0(%row: i32, %unused: f16):
    %i = arith.index_cast %row : i32 to index
    %j = linalg.index 1 : index
    %v = tensor.extract %table[%i, %j] : tensor<10x16xf16>
    linalg.yield %v : f16
  } -> tensor<?x16xf16>
  return %y : tensor<?x16xf16>
}

// -----

// A body with a branch, which must keep its load in bounds, and a call.
func.func private @twice(%v: f32) -> f32 {
  %r = arith.addf %v, %v : f32
  return %r : f32
}

func.func @shift(%x: tensor<24xf32>) -> tensor<24xf32> {
  %c3 = arith.constant 3 : index
  %y = tensor.generate {
  ^bb0(%i: index):
    %inside = arith.cmpi uge, %i, %c3 : index
    %v = scf.if %inside -> f32 {
      %from = arith.subi %i, %c3 : index
      %old = tensor.extract %x[%from] : tensor<24xf32>
      %new = func.call @twice(%old) : (f32) -> f32
      scf.yield %new : f32
    } else {
      %zero = arith.constant 0.0 : f32
      scf.yield %zero : f32
    }
    tensor.yield %v : f32
  } : tensor<24xf32>
  return %y : tensor<24xf32>
}

// -----

func.func @odd_maps(%x: tensor<12xf32>, %square: tensor<12x12xf32>) -> tensor<12xf32> {
  %empty = tensor.empty() : tensor<12xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i floordiv 2 + i mod 2)>, affine_map<(i) -> (i, i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%x, %square : tensor<12xf32>, tensor<12x12xf32>) outs(%empty : tensor<12xf32>) {
  ^bb0(%a: f32, %b: f32, %unused: f32):
    %r = arith.addf %a, %b : f32
    linalg.yield %r : f32
  } -> tensor<12xf32>
  return %y : tensor<12xf32>
}

// -----

func.func @pack_and_unpack(%x: tensor<13x6xf32>) -> (tensor<3x4x4x2xf32>, tensor<13x6xf32>) {
  %filler = arith.constant 7.0 : f32
  %tiles = tensor.empty() : tensor<3x4x4x2xf32>
  %packed = linalg.pack %x padding_value(%filler : f32) outer_dims_perm = [1, 0]
      inner_dims_pos = [0, 1] inner_tiles = [4, 2] into %tiles : tensor<13x6xf32> -> tensor<3x4x4x2xf32>
  %negated = arith.negf %packed : tensor<3x4x4x2xf32>
  %empty = tensor.empty() : tensor<13x6xf32>
  %y = linalg.unpack %negated outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [4, 2]
      into %empty : tensor<3x4x4x2xf32> -> tensor<13x6xf32>
  return %packed, %y : tensor<3x4x4x2xf32>, tensor<13x6xf32>
}

// -----

// Booleans take a byte each, so they cannot be loaded as vectors.
func.func @any_greater(%x: tensor<6x40xf32>, %y: tensor<6x40xf32>) -> (tensor<6x40xi1>, tensor<6xi1>) {
  %greater = arith.cmpf ogt, %x, %y : tensor<6x40xf32>
  %none = arith.constant dense<false> : tensor<6xi1>
  %any = linalg.reduce { arith.ori } ins(%greater : tensor<6x40xi1>) outs(%none : tensor<6xi1>) dimensions = [1]
  return %greater, %any : tensor<6x40xi1>, tensor<6xi1>
}

// -----

// The results are new buffers, and the argument is not written.
func.func @insert_and_return(%x: tensor<4x6xf32>) -> (tensor<4x6xf32>, tensor<4x6xf32>) {
  %patch = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %y = tensor.insert_slice %patch into %x[1, 1] [2, 2] [1, 2] : tensor<2x2xf32> into tensor<4x6xf32>
  return %y, %x : tensor<4x6xf32>, tensor<4x6xf32>
}

// -----

// A scalar goes from a kernel to the host and back.
func.func @scale_by_dot(%x: tensor<50xf32>) -> (tensor<50xf32>, f32) {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %dot = linalg.dot ins(%x, %x : tensor<50xf32>, tensor<50xf32>) outs(%zero : tensor<f32>) -> tensor<f32>
  %scale = tensor.extract %dot[] : tensor<f32>
  %scales = tensor.splat %scale : tensor<50xf32>
  %y = arith.mulf %x, %scales : tensor<50xf32>
  return %y, %scale : tensor<50xf32>, f32
}

// -----

func.func @matrix_power(%x: tensor<8x8xf32>, %steps: index) -> tensor<8x8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zeros = arith.constant dense<0.0> : tensor<8x8xf32>
  %y = scf.for %i = %c0 to %steps step %c1 iter_args(%power = %x) -> tensor<8x8xf32> {
    %next = linalg.matmul ins(%power, %x : tensor<8x8xf32>, tensor<8x8xf32>)
        outs(%zeros : tensor<8x8xf32>) -> tensor<8x8xf32>
    scf.yield %next : tensor<8x8xf32>
  }
  return %y : tensor<8x8xf32>
}

// -----

func.func @tiled_by_hand(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %empty = tensor.empty() : tensor<4x8xf32>
  %y = scf.forall (%i) in (4) shared_outs(%rows = %empty) -> tensor<4x8xf32> {
    %row = tensor.extract_slice %x[%i, 0] [1, 8] [1, 1] : tensor<4x8xf32> to tensor<8xf32>
    %negated = arith.negf %row : tensor<8xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %negated into %rows[%i, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<4x8xf32>
    }
  }
  return %y : tensor<4x8xf32>
}

// -----

func.func @squared_magnitude(%re: tensor<20xf32>, %im: tensor<20xf32>) -> tensor<20xf32> {
  %empty = tensor.empty() : tensor<20xf32>
  %y = linalg.map ins(%re, %im : tensor<20xf32>, tensor<20xf32>) outs(%empty : tensor<20xf32>)
    (%a: f32, %b: f32, %unused: f32) {
      %z = complex.create %a, %b : complex<f32>
      %conjugate = complex.conj %z : complex<f32>
      %product = complex.mul %z, %conjugate : complex<f32>
      %r = complex.re %product : complex<f32>
      linalg.yield %r : f32
    }
  return %y : tensor<20xf32>
}

// -----

// Memrefs are updated in place. The two may be one buffer.
func.func @add_twice(%x: memref<?x12xf32>, %y: memref<?x12xf32>) {
  linalg.add ins(%x, %y : memref<?x12xf32>, memref<?x12xf32>) outs(%y : memref<?x12xf32>)
  linalg.add ins(%x, %y : memref<?x12xf32>, memref<?x12xf32>) outs(%y : memref<?x12xf32>)
  return
}

// -----

func.func @softmax_in_place(%x: memref<7x50xf32>) {
  linalg.softmax dimension(1) ins(%x : memref<7x50xf32>) outs(%x : memref<7x50xf32>)
  return
}

// -----

// Each step reads what the one before it wrote.
func.func @running_sum(%x: memref<3x9xf32>) {
  %before = memref.subview %x[0, 0] [3, 8] [1, 1] : memref<3x9xf32> to memref<3x8xf32, strided<[9, 1]>>
  %after = memref.subview %x[0, 1] [3, 8] [1, 1] : memref<3x9xf32> to memref<3x8xf32, strided<[9, 1], offset: 1>>
  linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%before : memref<3x8xf32, strided<[9, 1]>>) outs(%after : memref<3x8xf32, strided<[9, 1], offset: 1>>) {
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    linalg.yield %sum : f32
  }
  return
}

// -----

// A body that writes memory.
func.func @histogram(%values: memref<100xi32>, %counts: memref<10xi32>) {
  %one = arith.constant 1 : i32
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%values : memref<100xi32>) {
  ^bb0(%value: i32):
    %bin = arith.index_cast %value : i32 to index
    %old = memref.atomic_rmw addi %one, %counts[%bin] : (i32, memref<10xi32>) -> i32
    linalg.yield
  }
  return
}

// -----

func.func @own_temporary(%x: memref<9x16xf32>, %y: memref<16x9xf32>) {
  %t = memref.alloc() : memref<16x9xf32>
  linalg.transpose ins(%x : memref<9x16xf32>) outs(%t : memref<16x9xf32>) permutation = [1, 0]
  linalg.abs ins(%t : memref<16x9xf32>) outs(%t : memref<16x9xf32>)
  memref.copy %t, %y : memref<16x9xf32> to memref<16x9xf32>
  memref.dealloc %t : memref<16x9xf32>
  return
}

// -----

func.func @unsigned_bits(%x: tensor<?x5xf32>) -> tensor<?x5xui32> {
  %bits = tensor.bitcast %x : tensor<?x5xf32> to tensor<?x5xui32>
  %signless = builtin.unrealized_conversion_cast %bits : tensor<?x5xui32> to tensor<?x5xi32>
  %twice = arith.addi %signless, %signless : tensor<?x5xi32>
  %result = builtin.unrealized_conversion_cast %twice : tensor<?x5xi32> to tensor<?x5xui32>
  return %result : tensor<?x5xui32>
}

// -----

func.func @gather(%x: tensor<4x?x6xf32>, %at: tensor<?x2xi32>)
    -> (tensor<?x?xf32>, tensor<?x1x?x1xf32>) {
  %dropped = tensor.gather %x[%at] gather_dims([0, 2])
      : (tensor<4x?x6xf32>, tensor<?x2xi32>) -> tensor<?x?xf32>
  %kept = tensor.gather %x[%at] gather_dims([0, 2])
      : (tensor<4x?x6xf32>, tensor<?x2xi32>) -> tensor<?x1x?x1xf32>
  return %dropped, %kept : tensor<?x?xf32>, tensor<?x1x?x1xf32>
}

// -----

ml_program.global private @offsets(dense<[1, 2, 3, 4]> : tensor<4xi32>) : tensor<4xi32>

func.func @rescale(%x: tensor<4xi32>) -> tensor<4xi32> {
  %offsets = ml_program.global_load_const @offsets : tensor<4xi32>
  %multiplier = arith.constant 0x40000000 : i32
  %shift = arith.constant 32 : i8
  %result = linalg.map ins(%x, %offsets : tensor<4xi32>, tensor<4xi32>) outs(%x : tensor<4xi32>)
      (%value: i32, %offset: i32, %unused: i32) {
    %quarter = tosa.apply_scale %value, %multiplier, %shift {rounding_mode = SINGLE_ROUND}
        : (i32, i32, i8) -> i32
    %sum = arith.addi %quarter, %offset : i32
    linalg.yield %sum : i32
  }
  return %result : tensor<4xi32>
}

// -----

func.func @correlate(%x: tensor<?xf32>, %taps: tensor<?xf32>, %start: tensor<?xf32>)
    -> tensor<?xf32> {
  %result = linalg.conv_1d ins(%x, %taps : tensor<?xf32>, tensor<?xf32>)
      outs(%start : tensor<?xf32>) -> tensor<?xf32>
  return %result : tensor<?xf32>
}

// -----

!z = tensor<2xcomplex<f32>>

func.func @complex_constants(%x: !z) -> tensor<2xf32> {
  %twiddles = arith.constant dense<[(1.0, 0.5), (0.0, -1.0)]> : !z
  %shift = arith.constant dense<(2.0, 0.25)> : !z
  %turned = linalg.mul ins(%x, %twiddles : !z, !z) outs(%x : !z) -> !z
  %moved = linalg.add ins(%turned, %shift : !z, !z) outs(%x : !z) -> !z
  %empty = tensor.empty() : tensor<2xf32>
  %result = linalg.map { complex.abs } ins(%moved : !z) outs(%empty : tensor<2xf32>)
  return %result : tensor<2xf32>
}

// -----

func.func @byte_matvec(%a: tensor<16x16xi8>, %x: tensor<16xi8>) -> tensor<16xi8> {
  %ones = arith.constant dense<1> : tensor<16xi8>
  %y = linalg.matvec ins(%a, %x : tensor<16x16xi8>, tensor<16xi8>)
      outs(%ones : tensor<16xi8>) -> tensor<16xi8>
  return %y : tensor<16xi8>
}
