// Two phases that share workgroup memory. Try: lowerdeck explain FILE --target sm_90
!wide = memref<4096xf32, #gpu.address_space<workgroup>>
!half = memref<2048xf32, #gpu.address_space<workgroup>>
!row = memref<256xf32, #gpu.address_space<workgroup>>
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @phases(%io: memref<256xf32>) workgroup(%original: !row) kernel
        attributes {known_block_size = array<i32: 256, 1, 1>} {
      %c255 = arith.constant 255 : index
      %t = gpu.thread_id x
      %mirror = arith.subi %c255, %t : index
      %x = memref.load %io[%t] : memref<256xf32>
      %log = memref.alloc() : !wide
      %staged = memref.alloc() : !wide
      memref.store %x, %original[%t] : !row
      memref.store %x, %staged[%t] : !wide
      memref.store %x, %log[%t] : !wide
      gpu.barrier
      %y = memref.load %staged[%mirror] : !wide
      %sums = memref.alloc() : !half
      %squares = memref.alloc() : !half
      %sum = arith.addf %x, %y : f32
      %square = arith.mulf %y, %y : f32
      memref.store %sum, %sums[%t] : !half
      memref.store %square, %squares[%t] : !half
      gpu.barrier
      %a = memref.load %sums[%mirror] : !half
      %b = memref.load %squares[%mirror] : !half
      %c = memref.load %original[%mirror] : !row
      %ab = arith.addf %a, %b : f32
      %abc = arith.addf %ab, %c : f32
      memref.store %abc, %io[%t] : memref<256xf32>
      gpu.return
    }
  }
}
