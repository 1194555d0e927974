module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @negate(%x: memref<8xf32>) kernel {
      %t = gpu.thread_id x
      %v = memref.load %x[%t] : memref<8xf32>
      %r = arith.negf %v : f32
      memref.store %r, %x[%t] : memref<8xf32>
      gpu.return
    }
    gpu.func @exponentiate(%x: memref<8xf32>) kernel {
      %t = gpu.thread_id x
      %v = memref.load %x[%t] : memref<8xf32>
      %r = math.exp %v : f32
      memref.store %r, %x[%t] : memref<8xf32>
      gpu.return
    }
  }
}
