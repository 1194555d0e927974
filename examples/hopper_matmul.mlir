// c = a @ b on sm_90a, written with nvgpu's TMA, mbarrier and warpgroup ops.
//
// One warpgroup computes a 128x128 tile of c. Its first thread keeps two stages of a and b in
// flight, each announced by its own mbarrier. TMA reads zeros past the edge of an array, so the
// depth need only be a multiple of 8; rows and columns must be multiples of 128.
//
//   lowerdeck run examples/hopper_matmul.mlir --target sm_90a \
//       --input 256x200xf16=random --input 200x128xf16=random --input 256x128xf32=0

!a_map = !nvgpu.tensormap.descriptor<tensor = memref<128x64xf16, 3>, swizzle = swizzle_128b,
                                     l2promo = none, oob = zero, interleave = none>
!b_map = !nvgpu.tensormap.descriptor<tensor = memref<64x64xf16, 3>, swizzle = swizzle_128b,
                                     l2promo = none, oob = zero, interleave = none>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>
!sums = !nvgpu.warpgroup.accumulator<fragmented = vector<128x128xf32>>
!a_matrix = !nvgpu.warpgroup.descriptor<tensor = memref<128x64xf16, 3>>
!b_matrix = !nvgpu.warpgroup.descriptor<tensor = memref<64x128xf16, 3>>

// A swizzled box is 128 bytes wide, so a stage of b is two panels of 64 columns.
!a_stages = memref<2x128x64xf16, 3>
!b_stages = memref<2x2x64x64xf16, 3>
!a_tile = memref<128x64xf16, strided<[64, 1], offset: ?>, 3>
!b_panel = memref<64x64xf16, strided<[64, 1], offset: ?>, 3>
!c_tile = memref<128x128xf32, strided<[?, 1], offset: ?>>

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @matmul(%a: !a_map, %b: !b_map, %c: memref<?x?xf32>, %steps: index)
        workgroup(%a_stages: !a_stages, %b_stages: !b_stages) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c64 = arith.constant 64 : index
      %c128 = arith.constant 128 : index
      %stage_bytes = arith.constant 32768 : index
      %patience = arith.constant 1000000 : index

      %thread = gpu.thread_id x
      %is_first = arith.cmpi eq, %thread, %c0 : index
      %block_row = gpu.block_id y
      %block_column = gpu.block_id x
      %row = arith.muli %block_row, %c128 : index
      %column = arith.muli %block_column, %c128 : index

      %arrived = nvgpu.mbarrier.create -> !barriers
      nvgpu.mbarrier.init %arrived[%c0], %c1, predicate = %is_first : !barriers
      nvgpu.mbarrier.init %arrived[%c1], %c1, predicate = %is_first : !barriers
      nvvm.fence.mbarrier.init
      nvgpu.tma.prefetch.descriptor %a, predicate = %is_first : !a_map
      nvgpu.tma.prefetch.descriptor %b, predicate = %is_first : !b_map

      // Round n starts the copies of step n, and multiplies step n - 1.
      %zeros = nvgpu.warpgroup.mma.init.accumulator -> !sums
      %rounds = arith.addi %steps, %c1 : index
      %total = scf.for %round = %c0 to %rounds step %c1 iter_args(%sums = %zeros) -> !sums {
        // Every warp has finished with the stage that is about to be overwritten.
        gpu.barrier
        %has_more = arith.cmpi ult, %round, %steps : index
        %copies = arith.andi %is_first, %has_more : i1
        scf.if %copies {
          %stage = arith.remui %round, %c2 : index
          %depth = arith.muli %round, %c64 : index
          nvgpu.mbarrier.arrive.expect_tx %arrived[%stage], %stage_bytes : !barriers
          %a_tile = memref.subview %a_stages[%stage, 0, 0] [1, 128, 64] [1, 1, 1]
              : !a_stages to !a_tile
          nvgpu.tma.async.load %a[%depth, %row], %arrived[%stage] to %a_tile
              : !a_map, !barriers -> !a_tile
          scf.for %half = %c0 to %c2 step %c1 {
            %panel = memref.subview %b_stages[%stage, %half, 0, 0] [1, 1, 64, 64] [1, 1, 1, 1]
                : !b_stages to !b_panel
            %offset = arith.muli %half, %c64 : index
            %start = arith.addi %column, %offset : index
            nvgpu.tma.async.load %b[%start, %depth], %arrived[%stage] to %panel
                : !b_map, !barriers -> !b_panel
          }
        }

        %has_started = arith.cmpi ugt, %round, %c0 : index
        %next = scf.if %has_started -> !sums {
          %step = arith.subi %round, %c1 : index
          %stage = arith.remui %step, %c2 : index
          %phase = arith.divui %step, %c2 : index
          %parity = arith.index_cast %phase : index to i1
          nvgpu.mbarrier.try_wait.parity %arrived[%stage], %parity, %patience : !barriers
          %a_tile = memref.subview %a_stages[%stage, 0, 0] [1, 128, 64] [1, 1, 1]
              : !a_stages to !a_tile
          %b_tile = memref.subview %b_stages[%stage, 0, 0, 0] [1, 1, 64, 64] [1, 1, 1, 1]
              : !b_stages to !b_panel
          %lhs = nvgpu.warpgroup.generate.descriptor %a_tile, %a : !a_tile, !a_map -> !a_matrix
          %rhs = nvgpu.warpgroup.generate.descriptor %b_tile, %b : !b_panel, !b_map -> !b_matrix
          %added = nvgpu.warpgroup.mma %lhs, %rhs, %sums {transposeB, waitGroup = 0}
              : !a_matrix, !b_matrix, !sums -> !sums
          scf.yield %added : !sums
        } else {
          scf.yield %sums : !sums
        }
        scf.yield %next : !sums
      }

      %c_tile = memref.subview %c[%row, %column] [128, 128] [1, 1] : memref<?x?xf32> to !c_tile
      nvgpu.warpgroup.mma.store %total, %c_tile : !sums to !c_tile
      gpu.return
    }
  }

  func.func @main(%a: memref<?x?xf16>, %b: memref<?x?xf16>, %c: memref<?x?xf32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %c128 = arith.constant 128 : index
    %rows = memref.dim %c, %c0 : memref<?x?xf32>
    %columns = memref.dim %c, %c1 : memref<?x?xf32>
    %depth = memref.dim %a, %c1 : memref<?x?xf16>
    %block_rows = arith.divui %rows, %c128 : index
    %block_columns = arith.divui %columns, %c128 : index
    %steps = arith.ceildivui %depth, %c64 : index

    %any_a = memref.cast %a : memref<?x?xf16> to memref<*xf16>
    %any_b = memref.cast %b : memref<?x?xf16> to memref<*xf16>
    %a_map = nvgpu.tma.create.descriptor %any_a box[%c128, %c64] : memref<*xf16> -> !a_map
    %b_map = nvgpu.tma.create.descriptor %any_b box[%c64, %c64] : memref<*xf16> -> !b_map
    gpu.launch_func @kernels::@matmul
        blocks in (%block_columns, %block_rows, %c1) threads in (%c128, %c1, %c1)
        args(%a_map : !a_map, %b_map : !b_map, %c : memref<?x?xf32>, %steps : index)
    return
  }
}
