include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def State_Dialect : Dialect {
  let name = "state";
  let cppNamespace = "::stickle::state";
  let summary = "Caches, and the tensors that a session keeps from one call to the next";
}

def State_WriteEntriesOp : Op<State_Dialect, "write_entries",
    [Pure, AllElementTypesMatch<["cache", "entries", "result"]>,
     AllRanksMatch<["cache", "entries", "result"]>]> {
  let summary = "A cache, with new entries at a place of its own for each sequence";
  let description = [{
    Axis 0 counts sequences, and `axis` counts a sequence's entries. The result has `length` of
    them, and the sizes of `cache` on every other axis, as `entries` has too. The new entries of
    sequence `s` go to the places from `starts[s]` on.

    Without `ends`, `length` is the cache's own, and entries that pass it wrap around. With `ends`,
    the cache may grow: no start is past its old length, and sequence `s` holds zeros from `ends[s]`
    on, in place of any entry, old or new.
  }];
  let arguments = (ins AnyRankedTensor:$cache, AnyRankedTensor:$entries,
      ConfinedAttr<I64Attr, [IntMinValue<1>]>:$axis, Index:$length, 1DTensorOf<[I64]>:$starts,
      Optional<1DTensorOf<[I64]>>:$ends);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $entries `into` $cache `axis` $axis `length` $length `starts` $starts (`ends` $ends^)?
    attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

def State_BufferOp : Op<State_Dialect, "buffer", [MemoryEffects<[MemRead]>]> {
  let summary = "The memory in which the session keeps state number `index`";
  let description = [{
    On the axis along which the state grows, the buffer may be longer than the state, and what lies
    past the state's end is undefined. Like an input, it is borrowed, and no kernel writes to it.
    Only the runtime does, in a call of `stickleWriteState`.
  }];
  let arguments = (ins I64Attr:$index);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$index attr-dict `:` type($result)";
}
