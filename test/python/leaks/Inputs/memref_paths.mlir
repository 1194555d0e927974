// Leaks on one branch, at an early return, and of buffers that a loop replaces.
func.func @make(%value: index) -> memref<index> {
  %cell = memref.alloc() : memref<index>
  memref.store %value, %cell[] : memref<index>
  return %cell : memref<index>
}

func.func @show(%cell: memref<index>) {
  %value = memref.load %cell[] : memref<index>
  vector.print %value : index
  return
}

func.func @branch(%frees: i1, %value: index) {
  %cell = call @make(%value) : (index) -> memref<index> // LEAK
  call @show(%cell) : (memref<index>) -> ()
  scf.if %frees {
    memref.dealloc %cell : memref<index>
  }
  return
}

func.func @early_return(%leaves: i1, %value: index) {
  %cell = memref.alloc() : memref<index> // LEAK
  memref.store %value, %cell[] : memref<index>
  cf.cond_br %leaves, ^exit, ^work
^work:
  call @show(%cell) : (memref<index>) -> ()
  memref.dealloc %cell : memref<index>
  cf.br ^exit
^exit:
  return
}

// The first buffer is borrowed and the later ones are owned, so this needs a flag.
func.func @replace(%first: memref<index>, %count: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = scf.for %i = %c0 to %count step %c1 iter_args(%old = %first) -> memref<index> {
    func.call @show(%old) : (memref<index>) -> ()
    %new = func.call @make(%i) : (index) -> memref<index> // LEAK
    scf.yield %new : memref<index>
  }
  call @show(%last) : (memref<index>) -> ()
  return
}

func.func @main() {
  %yes = arith.constant true
  %no = arith.constant false
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  call @branch(%yes, %c0) : (i1, index) -> ()
  call @branch(%no, %c3) : (i1, index) -> ()
  call @early_return(%yes, %c0) : (i1, index) -> ()
  call @early_return(%no, %c3) : (i1, index) -> ()
  %first = call @make(%c3) : (index) -> memref<index> // LEAK
  call @replace(%first, %c0) : (memref<index>, index) -> ()
  call @replace(%first, %c3) : (memref<index>, index) -> ()
  return
}
