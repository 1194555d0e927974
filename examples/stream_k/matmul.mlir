// Stream-K: C = A * B, with the work divided by steps along K and not by tiles of C.
//
// 16 tiles of 16 steps each are dealt to 11 blocks, 24 steps to a block, so most blocks begin or
// end inside a tile. A block that has all of a tile stores it. One that has a part adds it to C
// under that tile's spin lock: the fix-up.
!tile = memref<16x16xf32, #gpu.address_space<workgroup>>

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @clear(%c: memref<64x64xf32>, %locks: memref<16xi32>) kernel {
      %c0 = arith.constant 0 : index
      %c16 = arith.constant 16 : index
      %zero = arith.constant 0.0 : f32
      %open = arith.constant 0 : i32
      %row = gpu.block_id x
      %column = gpu.thread_id x
      memref.store %zero, %c[%row, %column] : memref<64x64xf32>
      %first = arith.cmpi eq, %column, %c0 : index
      %has_lock = arith.cmpi ult, %row, %c16 : index
      %opens = arith.andi %first, %has_lock : i1
      scf.if %opens {
        memref.store %open, %locks[%row] : memref<16xi32>
      }
      gpu.return
    }

    gpu.func @stream_k(%a: memref<64x256xf32>, %b: memref<256x64xf32>, %c: memref<64x64xf32>,
                       %locks: memref<16xi32>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c16 = arith.constant 16 : index
      %all_steps = arith.constant 256 : index
      %zero = arith.constant 0.0 : f32
      %open = arith.constant 0 : i32
      %held = arith.constant 1 : i32
      %unused = memref.alloc() : !tile
      %a_tile = memref.alloc() : !tile
      %b_tile = memref.alloc() : !tile

      %x = gpu.thread_id x
      %y = gpu.thread_id y
      %x_or_y = arith.ori %x, %y : index
      %leads = arith.cmpi eq, %x_or_y, %c0 : index

      %block = gpu.block_id x
      %blocks = gpu.grid_dim x
      %share = arith.ceildivui %all_steps, %blocks : index
      %begin = arith.muli %block, %share : index
      %next_begin = arith.addi %begin, %share : index
      %end = arith.minui %next_begin, %all_steps : index
      %first_tile = arith.divui %begin, %c16 : index
      %end_tile = arith.ceildivui %end, %c16 : index

      scf.for %tile = %first_tile to %end_tile step %c1 {
        %tile_begin = arith.muli %tile, %c16 : index
        %tile_end = arith.addi %tile_begin, %c16 : index
        %from = arith.maxui %begin, %tile_begin : index
        %to = arith.minui %end, %tile_end : index
        %row = affine.apply affine_map<(t, y) -> (t floordiv 4 * 16 + y)>(%tile, %y)
        %column = affine.apply affine_map<(t, x) -> (t mod 4 * 16 + x)>(%tile, %x)

        %part = scf.for %step = %from to %to step %c1 iter_args(%so_far = %zero) -> f32 {
          %a_k = affine.apply affine_map<(s, i) -> (s mod 16 * 16 + i)>(%step, %x)
          %b_k = affine.apply affine_map<(s, i) -> (s mod 16 * 16 + i)>(%step, %y)
          %a_element = memref.load %a[%row, %a_k] : memref<64x256xf32>
          %b_element = memref.load %b[%b_k, %column] : memref<256x64xf32>
          memref.store %a_element, %a_tile[%y, %x] : !tile
          memref.store %b_element, %b_tile[%y, %x] : !tile
          gpu.barrier
          %total = scf.for %k = %c0 to %c16 step %c1 iter_args(%sum = %so_far) -> f32 {
            %left = memref.load %a_tile[%y, %k] : !tile
            %right = memref.load %b_tile[%k, %x] : !tile
            %more = math.fma %left, %right, %sum : f32
            scf.yield %more : f32
          }
          gpu.barrier
          scf.yield %total : f32
        }

        %steps = arith.subi %to, %from : index
        %is_whole = arith.cmpi eq, %steps, %c16 : index
        scf.if %is_whole {
          memref.store %part, %c[%row, %column] : memref<64x64xf32>
        } else {
          scf.if %leads {
            scf.while : () -> () {
              %was = memref.atomic_rmw assign %held, %locks[%tile] : (i32, memref<16xi32>) -> i32
              %busy = arith.cmpi ne, %was, %open : i32
              scf.condition(%busy)
            } do {
              scf.yield
            }
          }
          gpu.barrier // Nobody reads C before the leader has the lock.
          %others = memref.load %c[%row, %column] : memref<64x64xf32>
          %fixed = arith.addf %others, %part : f32
          memref.store %fixed, %c[%row, %column] : memref<64x64xf32>
          gpu.barrier // Everybody has written C before the leader unlocks.
          scf.if %leads {
            %was = memref.atomic_rmw assign %open, %locks[%tile] : (i32, memref<16xi32>) -> i32
          }
        }
      }
      gpu.return
    }
  }

  func.func @main(%a: memref<64x256xf32>, %b: memref<256x64xf32>, %c: memref<64x64xf32>) {
    %c1 = arith.constant 1 : index
    %c11 = arith.constant 11 : index
    %c16 = arith.constant 16 : index
    %c64 = arith.constant 64 : index
    %locks = gpu.alloc() : memref<16xi32>
    gpu.launch_func @kernels::@clear blocks in (%c64, %c1, %c1) threads in (%c64, %c1, %c1)
        args(%c : memref<64x64xf32>, %locks : memref<16xi32>)
    gpu.launch_func @kernels::@stream_k blocks in (%c11, %c1, %c1) threads in (%c16, %c16, %c1)
        args(%a : memref<64x256xf32>, %b : memref<256x64xf32>, %c : memref<64x64xf32>,
             %locks : memref<16xi32>)
    gpu.dealloc %locks : memref<16xi32>
    return
  }
}
