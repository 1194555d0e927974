// A block's sum of loads that have a guard to themselves, from arrays whose stride is left open.
!any = memref<?xi32, strided<[?], offset: ?>>
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @padded(%x: !any, %out: !any) kernel {
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0 : i32
      %n = memref.dim %x, %c0 : !any
      %i = gpu.global_id x
      %inside = arith.cmpi ult, %i, %n : index
      %v = scf.if %inside -> i32 {
        %loaded = memref.load %x[%i] : !any
        scf.yield %loaded : i32
      } else {
        scf.yield %zero : i32
      }
      %sum = gpu.all_reduce add %v uniform {} : (i32) -> i32
      scf.if %inside {
        %rest = arith.subi %sum, %v : i32
        memref.store %rest, %out[%i] : !any
      }
      gpu.return
    }
  }
  func.func @main(%x: memref<?xi32>, %out: memref<?xi32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %threads = arith.constant 256 : index
    %n = memref.dim %x, %c0 : memref<?xi32>
    %blocks = arith.ceildivui %n, %threads : index
    %from = memref.cast %x : memref<?xi32> to !any
    %to = memref.cast %out : memref<?xi32> to !any
    gpu.launch_func @kernels::@padded blocks in (%blocks, %c1, %c1) threads in (%threads, %c1, %c1)
        args(%from : !any, %to : !any)
    return
  }
}
