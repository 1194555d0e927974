// Each kernel maps io[0..64) in place. test_storage.py has the expected results.
!io = memref<64xi32>
!tile = memref<64xi32, #gpu.address_space<workgroup>>
!pool = memref<?xi8, #gpu.address_space<workgroup>>

module attributes {gpu.container_module} {
  gpu.module @kernels {
    memref.global "private" constant @squares : memref<4xi32> = dense<[0, 1, 4, 9]>
    memref.global "private" @extern : memref<0xi32, 3>
    memref.global "private" @shared : !tile = uninitialized

    gpu.func @constant_table(%io: !io) kernel {
      %c3 = arith.constant 3 : index
      %t = gpu.thread_id x
      %i = arith.andi %t, %c3 : index
      %table = memref.get_global @squares : memref<4xi32>
      %v = memref.load %table[%i] : memref<4xi32>
      memref.store %v, %io[%t] : !io
      gpu.return
    }

    gpu.func @per_thread_allocs(%io: !io) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c5 = arith.constant 5 : index
      %t = gpu.thread_id x
      %v = memref.load %io[%t] : !io
      %first = memref.alloc() : memref<2xi32>
      memref.store %v, %first[%c0] : memref<2xi32>
      memref.store %v, %first[%c1] : memref<2xi32>
      %last = scf.for %i = %c0 to %c5 step %c1 iter_args(%old = %first) -> memref<2xi32> {
        %new = memref.alloc() : memref<2xi32>
        %b = memref.load %old[%c1] : memref<2xi32>
        memref.store %b, %new[%c0] : memref<2xi32>
        %a = memref.load %old[%c0] : memref<2xi32>
        %sum = arith.addi %a, %b : i32
        memref.store %sum, %new[%c1] : memref<2xi32>
        memref.dealloc %old : memref<2xi32>
        scf.yield %new : memref<2xi32>
      }
      %which = arith.remui %t, %c2 : index
      %r = memref.load %last[%which] : memref<2xi32>
      memref.dealloc %last : memref<2xi32>
      memref.store %r, %io[%t] : !io
      gpu.return
    }

    gpu.func @carried_tiles(%io: !io) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %c63 = arith.constant 63 : index
      %t = gpu.thread_id x
      %after = arith.addi %t, %c1 : index
      %next = arith.andi %after, %c63 : index
      %v = memref.load %io[%t] : !io
      %first = memref.alloc() : !tile
      memref.store %v, %first[%t] : !tile
      %outer = scf.for %i = %c0 to %c3 step %c1 iter_args(%entering = %first) -> !tile {
        %inner = scf.for %j = %c0 to %c3 step %c1 iter_args(%old = %entering) -> !tile {
          gpu.barrier
          %new = memref.alloc() : !tile
          %w = memref.load %old[%next] : !tile
          memref.store %w, %new[%t] : !tile
          scf.yield %new : !tile
        }
        %kept = memref.alloc() : !tile
        %w = memref.load %inner[%t] : !tile
        memref.store %w, %kept[%t] : !tile
        scf.yield %kept : !tile
      }
      %r = memref.load %outer[%t] : !tile
      memref.store %r, %io[%t] : !io
      gpu.return
    }

    gpu.func @odd_types(%io: !io) kernel {
      %c0 = arith.constant 0 : index
      %c63 = arith.constant 63 : index
      %t = gpu.thread_id x
      %m = arith.subi %c63, %t : index
      %threads = gpu.block_dim x
      %nibbles = memref.alloc() : memref<64xi4, 3>
      %flags = memref.alloca() : memref<64xi1, 3>
      %indices = memref.alloc(%threads) : memref<?xindex, 3>
      %padded = memref.alloc() : memref<64x1xi32, strided<[3, 1], offset: 5>, 3>
      %v = memref.load %io[%t] : !io
      %nibble = arith.trunci %v : i32 to i4
      %flag = arith.trunci %v : i32 to i1
      memref.store %nibble, %nibbles[%t] : memref<64xi4, 3>
      memref.store %flag, %flags[%t] : memref<64xi1, 3>
      memref.store %t, %indices[%t] : memref<?xindex, 3>
      memref.store %v, %padded[%t, %c0] : memref<64x1xi32, strided<[3, 1], offset: 5>, 3>
      gpu.barrier
      %at = memref.load %indices[%m] : memref<?xindex, 3>
      %n = memref.load %nibbles[%at] : memref<64xi4, 3>
      %f = memref.load %flags[%at] : memref<64xi1, 3>
      %p = memref.load %padded[%at, %c0] : memref<64x1xi32, strided<[3, 1], offset: 5>, 3>
      %n32 = arith.extui %n : i4 to i32
      %f32 = arith.extui %f : i1 to i32
      %low = arith.addi %n32, %f32 : i32
      %r = arith.addi %low, %p : i32
      memref.store %r, %io[%t] : !io
      gpu.return
    }

    func.func private @shared_tile() -> !tile {
      %tile = memref.get_global @shared : !tile
      return %tile : !tile
    }

    func.func private @dynamic_bytes() -> i32 {
      %c0 = arith.constant 0 : index
      %pool = gpu.dynamic_shared_memory : !pool
      %bytes = memref.dim %pool, %c0 : !pool
      %r = arith.index_cast %bytes : index to i32
      return %r : i32
    }

    gpu.func @static_beside_dynamic(%io: !io) kernel {
      %c0 = arith.constant 0 : index
      %c63 = arith.constant 63 : index
      %t = gpu.thread_id x
      %m = arith.subi %c63, %t : index
      %fixed = func.call @shared_tile() : () -> !tile
      %pool = gpu.dynamic_shared_memory : !pool
      %viewed = memref.view %pool[%c0][] : !pool to !tile
      %extern = memref.get_global @extern : memref<0xi32, 3>
      %same = memref.reinterpret_cast %extern to offset: [0], sizes: [64], strides: [1]
          : memref<0xi32, 3> to memref<64xi32, 3>
      %v = memref.load %io[%t] : !io
      %bytes = func.call @dynamic_bytes() : () -> i32
      memref.store %v, %fixed[%t] : !tile
      memref.store %bytes, %viewed[%t] : !tile
      gpu.barrier
      %a = memref.load %fixed[%m] : !tile
      %b = memref.load %same[%m] : memref<64xi32, 3>
      %r = arith.addi %a, %b : i32
      memref.store %r, %io[%t] : !io
      gpu.return
    }

    gpu.func @aligned(%io: !io) kernel {
      %t = gpu.thread_id x
      %big = memref.alloc() : memref<1100xi8, 3>
      %strict = memref.alloc() {alignment = 1024} : memref<8xi8, 3>
      %other = memref.alloc() {alignment = 1024} : memref<8xi8, 3>
      %p = memref.extract_aligned_pointer_as_index %big : memref<1100xi8, 3> -> index
      %q = memref.extract_aligned_pointer_as_index %strict : memref<8xi8, 3> -> index
      %s = memref.extract_aligned_pointer_as_index %other : memref<8xi8, 3> -> index
      %either = arith.ori %q, %s : index
      %address = arith.index_cast %either : index to i32
      // The modulus comes from memory, or LLVM would answer from what it assumes.
      %modulus = memref.load %io[%t] : !io
      %r = arith.remui %address, %modulus : i32
      memref.store %r, %io[%t] : !io
      gpu.return
    }
  }
}
