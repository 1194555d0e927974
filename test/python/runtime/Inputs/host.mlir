!any = memref<?xi32, strided<[?], offset: ?>>
module attributes {gpu.container_module} {
  memref.global "private" constant @primes : memref<4xi32> = dense<[2, 3, 5, 7]>
  memref.global "private" constant @halves : memref<3xbf16> = dense<[0.5, -1.5, 0x7F80]>
  memref.global "private" @calls : memref<i32> = dense<10>

  gpu.module @kernels {
    gpu.func @add(%x: !any, %amount: i32) kernel {
      %i = gpu.block_id x
      %v = memref.load %x[%i] : !any
      %sum = arith.addi %v, %amount : i32
      memref.store %sum, %x[%i] : !any
      gpu.return
    }
  }

  func.func @add(%x: !any, %amount: i32) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %n = memref.dim %x, %c0 : !any
    gpu.launch_func @kernels::@add blocks in (%n, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%x : !any, %amount : i32)
    return
  }

  // Adds r to each row r of a copy of x.
  func.func @add_row_numbers(%x: memref<?x?xi32>) -> memref<?x?xi32> {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %rows = memref.dim %x, %c0 : memref<?x?xi32>
    %columns = memref.dim %x, %c1 : memref<?x?xi32>
    %start = gpu.wait async
    %copy, %allocated = gpu.alloc async [%start] (%rows, %columns) : memref<?x?xi32>
    %copied = gpu.memcpy async [%allocated] %copy, %x : memref<?x?xi32>, memref<?x?xi32>
    %done = scf.for %r = %c0 to %rows step %c1 iter_args(%token = %copied) -> !gpu.async.token {
      %row = memref.subview %copy[%r, 0] [1, %columns] [1, 1]
          : memref<?x?xi32> to memref<?xi32, strided<[1], offset: ?>>
      %view = memref.cast %row : memref<?xi32, strided<[1], offset: ?>> to !any
      %amount = arith.index_cast %r : index to i32
      %next = gpu.launch_func async [%token] @kernels::@add blocks in (%columns, %c1, %c1)
          threads in (%c1, %c1, %c1) args(%view : !any, %amount : i32)
      scf.yield %next : !gpu.async.token
    }
    gpu.wait [%done]
    return %copy : memref<?x?xi32>
  }

  func.func @views(%x: memref<4x6xi32>) -> (
      memref<4x6xi32>, memref<2x2xi32, strided<[12, 3], offset: 7>>, memref<24xi32>,
      memref<2x2x6xi32>, memref<6x4xi32, strided<[1, 6]>>, memref<3xi32, strided<[5], offset: 2>>) {
    %part = memref.subview %x[1, 1] [2, 2] [2, 3]
        : memref<4x6xi32> to memref<2x2xi32, strided<[12, 3], offset: 7>>
    %flat = memref.collapse_shape %x [[0, 1]] : memref<4x6xi32> into memref<24xi32>
    %split = memref.expand_shape %x [[0, 1], [2]] output_shape [2, 2, 6]
        : memref<4x6xi32> into memref<2x2x6xi32>
    %turned = memref.transpose %x (i, j) -> (j, i)
        : memref<4x6xi32> to memref<6x4xi32, strided<[1, 6]>>
    %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %part
        : memref<2x2xi32, strided<[12, 3], offset: 7>> -> memref<i32>, index, index, index, index, index
    %fifths = memref.reinterpret_cast %base to offset: [2], sizes: [3], strides: [5]
        : memref<i32> to memref<3xi32, strided<[5], offset: 2>>
    return %x, %part, %flat, %split, %turned, %fifths
        : memref<4x6xi32>, memref<2x2xi32, strided<[12, 3], offset: 7>>, memref<24xi32>,
          memref<2x2x6xi32>, memref<6x4xi32, strided<[1, 6]>>, memref<3xi32, strided<[5], offset: 2>>
  }

  // Sets x to `value`, and then its odd elements to the primes.
  func.func @fill_and_copy(%x: memref<8xi32>, %wide: memref<3xf64>, %value: i32) {
    %tenth = arith.constant 0.1 : f64
    gpu.memset %x, %value : memref<8xi32>, i32
    gpu.memset %wide, %tenth : memref<3xf64>, f64
    %odd = memref.subview %x[1] [4] [2] : memref<8xi32> to memref<4xi32, strided<[2], offset: 1>>
    %primes = memref.get_global @primes : memref<4xi32>
    memref.copy %primes, %odd : memref<4xi32> to memref<4xi32, strided<[2], offset: 1>>
    return
  }

  func.func @count() -> (i32, memref<3xbf16>) {
    %one = arith.constant 1 : i32
    %calls = memref.get_global @calls : memref<i32>
    %before = memref.load %calls[] : memref<i32>
    %after = arith.addi %before, %one : i32
    memref.store %after, %calls[] : memref<i32>
    %halves = memref.get_global @halves : memref<3xbf16>
    return %after, %halves : i32, memref<3xbf16>
  }

  // Adds 3 to x until its first element reaches `limit`, and returns how often.
  func.func @add_until(%x: !any, %limit: i32) -> index {
    %c0 = arith.constant 0 : index
    %three = arith.constant 3 : i32
    %rounds = scf.while (%i = %c0) : (index) -> index {
      %first = memref.load %x[%c0] : !any
      %short = arith.cmpi slt, %first, %limit : i32
      scf.condition(%short) %i : index
    } do {
    ^bb0(%i: index):
      func.call @add(%x, %three) : (!any, i32) -> ()
      %next = affine.apply affine_map<(i) -> (i + 1)>(%i)
      scf.yield %next : index
    }
    return %rounds : index
  }

  func.func @address_modulo(%x: memref<?xi8>) -> (index, index) {
    %c16 = arith.constant 16 : index
    %address = memref.extract_aligned_pointer_as_index %x : memref<?xi8> -> index
    %low = arith.remui %address, %c16 : index
    %rank = memref.rank %x : memref<?xi8>
    return %low, %rank : index, index
  }

  func.func @distance(%x: memref<?xi8>, %y: memref<?xi8>) -> index {
    %from = memref.extract_aligned_pointer_as_index %x : memref<?xi8> -> index
    %to = memref.extract_aligned_pointer_as_index %y : memref<?xi8> -> index
    %distance = arith.subi %to, %from : index
    return %distance : index
  }

  func.func @rank(%x: memref<*xf32>) -> index {
    %rank = memref.rank %x : memref<*xf32>
    return %rank : index
  }

  func.func @misuse(%frees: index, %launches: i1) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %one = arith.constant 1 : i32
    %buffer = gpu.alloc() : memref<4xi32>  // allocation
    scf.for %i = %c0 to %frees step %c1 {
      gpu.dealloc %buffer : memref<4xi32>  // free
    }
    %view = memref.cast %buffer : memref<4xi32> to !any
    scf.if %launches {
      gpu.launch_func @kernels::@add blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)  // use
          args(%view : !any, %one : i32)
    }
    return
  }
}
