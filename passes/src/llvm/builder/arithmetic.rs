//! Arithmetic, casts and the lanes of vectors.

use super::{Builder, Operand, ToType, UNNAMED, Value, widest};
use crate::scalar::{Element, FloatPredicate, IntPredicate};
use llvm_sys::core::*;
use llvm_sys::{LLVMFastMathAllowContract, LLVMIntPredicate, LLVMRealPredicate};

macro_rules! binary {
    ($($method:ident = $build:ident,)*) => {
        $(pub fn $method(self, a: Value<'m>, b: impl Operand<'m>) -> Value<'m> {
            let [a, b] = self.pair(a, b);
            Value::new(unsafe { $build(self.raw(), a.0, b.0, UNNAMED) })
        })*
    };
}

macro_rules! casts {
    ($($method:ident = $build:ident,)*) => {
        $(/// A value that has the type already stays as it is.
        pub fn $method(self, value: Value<'m>, to: impl ToType<'m>) -> Value<'m> {
            Value::new(unsafe { $build(self.raw(), value.0, to.to_type(self, value.lanes()).0, UNNAMED) })
        })*
    };
}

impl<'m> Builder<'m> {
    binary! {
        add = LLVMBuildAdd, sub = LLVMBuildSub, mul = LLVMBuildMul,
        sdiv = LLVMBuildSDiv, udiv = LLVMBuildUDiv, srem = LLVMBuildSRem, urem = LLVMBuildURem,
        and = LLVMBuildAnd, or = LLVMBuildOr, xor = LLVMBuildXor,
        shl = LLVMBuildShl, ashr = LLVMBuildAShr, lshr = LLVMBuildLShr,
        fadd = LLVMBuildFAdd, fsub = LLVMBuildFSub, fmul = LLVMBuildFMul, fdiv = LLVMBuildFDiv,
    }

    casts! {
        sext = LLVMBuildSExt, zext = LLVMBuildZExt, trunc = LLVMBuildTrunc,
        fpext = LLVMBuildFPExt, fptrunc = LLVMBuildFPTrunc,
        sitofp = LLVMBuildSIToFP, uitofp = LLVMBuildUIToFP, fptosi = LLVMBuildFPToSI, fptoui = LLVMBuildFPToUI,
        bitcast = LLVMBuildBitCast, ptrtoint = LLVMBuildPtrToInt, inttoptr = LLVMBuildIntToPtr,
        addrspacecast = LLVMBuildAddrSpaceCast,
    }

    fn pair(self, a: Value<'m>, b: impl Operand<'m>) -> [Value<'m>; 2] {
        let both = [a, b.to_value(self, a.ty())];
        both.map(|side| self.splat(side, widest(&both)))
    }

    /// An intrinsic whose operands and result have one type. `name` follows `llvm.`.
    pub fn math(self, name: &str, operands: &[Value<'m>]) -> Value<'m> {
        let operands: Vec<_> = operands.iter().map(|&operand| self.splat(operand, widest(operands))).collect();
        self.intrinsic(operands[0].ty(), name, &operands)
    }

    pub fn fneg(self, value: Value<'m>) -> Value<'m> {
        Value::new(unsafe { LLVMBuildFNeg(self.raw(), value.0, UNNAMED) })
    }

    pub fn freeze(self, value: Value<'m>) -> Value<'m> {
        Value::new(unsafe { LLVMBuildFreeze(self.raw(), value.0, UNNAMED) })
    }

    /// The integer with the same bits.
    pub fn bits_of(self, value: Value<'m>) -> Value<'m> {
        self.bitcast(value, value.element().as_integer())
    }

    pub fn icmp(self, predicate: IntPredicate, a: Value<'m>, b: impl Operand<'m>) -> Value<'m> {
        use {IntPredicate::*, LLVMIntPredicate::*};
        let predicate = match predicate {
            Eq => LLVMIntEQ,
            Ne => LLVMIntNE,
            Slt => LLVMIntSLT,
            Sle => LLVMIntSLE,
            Sgt => LLVMIntSGT,
            Sge => LLVMIntSGE,
            Ult => LLVMIntULT,
            Ule => LLVMIntULE,
            Ugt => LLVMIntUGT,
            Uge => LLVMIntUGE,
        };
        let [a, b] = self.pair(a, b);
        Value::new(unsafe { LLVMBuildICmp(self.raw(), predicate, a.0, b.0, UNNAMED) })
    }

    pub fn fcmp(self, predicate: FloatPredicate, a: Value<'m>, b: impl Operand<'m>) -> Value<'m> {
        use {FloatPredicate::*, LLVMRealPredicate::*};
        let predicate = match predicate {
            False => LLVMRealPredicateFalse,
            Oeq => LLVMRealOEQ,
            Ogt => LLVMRealOGT,
            Oge => LLVMRealOGE,
            Olt => LLVMRealOLT,
            Ole => LLVMRealOLE,
            One => LLVMRealONE,
            Ord => LLVMRealORD,
            Ueq => LLVMRealUEQ,
            Ugt => LLVMRealUGT,
            Uge => LLVMRealUGE,
            Ult => LLVMRealULT,
            Ule => LLVMRealULE,
            Une => LLVMRealUNE,
            Uno => LLVMRealUNO,
            True => LLVMRealPredicateTrue,
        };
        let [a, b] = self.pair(a, b);
        Value::new(unsafe { LLVMBuildFCmp(self.raw(), predicate, a.0, b.0, UNNAMED) })
    }

    pub fn select(self, condition: Value<'m>, then: Value<'m>, otherwise: impl Operand<'m>) -> Value<'m> {
        let [then, otherwise] = self.pair(self.splat(then, condition.lanes()), otherwise);
        Value::new(unsafe { LLVMBuildSelect(self.raw(), condition.0, then.0, otherwise.0, UNNAMED) })
    }

    /// Makes a scalar a vector. A vector stays as it is.
    pub fn splat(self, value: Value<'m>, lanes: u32) -> Value<'m> {
        if value.lanes() >= lanes {
            value
        } else if value.is_constant() {
            Value::new(unsafe { LLVMConstVector(vec![value.0; lanes as usize].as_mut_ptr(), lanes) })
        } else {
            self.shuffle(self.insert(self.poison(value.ty().with_lanes(lanes)), 0, value), &vec![0; lanes as usize])
        }
    }

    fn insert(self, vector: Value<'m>, lane: u32, value: Value<'m>) -> Value<'m> {
        Value::new(unsafe { LLVMBuildInsertElement(self.raw(), vector.0, value.0, self.i32(lane).0, UNNAMED) })
    }

    pub fn extract(self, vector: Value<'m>, lane: u32) -> Value<'m> {
        if vector.lanes() == 1 {
            return vector;
        }
        Value::new(unsafe { LLVMBuildExtractElement(self.raw(), vector.0, self.i32(lane).0, UNNAMED) })
    }

    /// A vector of these lanes of `vector`.
    pub fn shuffle(self, vector: Value<'m>, lanes: &[u32]) -> Value<'m> {
        if vector.lanes() == 1 || lanes.len() == 1 {
            return self.extract(vector, lanes[0]);
        }
        let (unused, lanes) = (self.poison(vector.ty()), lanes.iter().map(|&lane| lane.into()));
        let lanes = self.constant_lanes(Element::I32, lanes);
        Value::new(unsafe { LLVMBuildShuffleVector(self.raw(), vector.0, unused.0, lanes.0, UNNAMED) })
    }

    /// The lanes of one vector, and then those of another of its type.
    pub fn concatenate(self, low: Value<'m>, high: Value<'m>) -> Value<'m> {
        let lanes = self.constant_lanes(Element::I32, 0..2 * u64::from(low.lanes()));
        Value::new(unsafe { LLVMBuildShuffleVector(self.raw(), low.0, high.0, lanes.0, UNNAMED) })
    }

    /// A vector of these scalars, or the only one.
    pub fn pack(self, scalars: &[Value<'m>]) -> Value<'m> {
        if let [only] = *scalars {
            return only;
        }
        let empty = self.poison(scalars[0].ty().with_lanes(scalars.len() as u32));
        scalars.iter().zip(0..).fold(empty, |vector, (&scalar, lane)| self.insert(vector, lane, scalar))
    }

    pub fn unpack(self, vector: Value<'m>) -> Vec<Value<'m>> {
        (0..vector.lanes()).map(|lane| self.extract(vector, lane)).collect()
    }

    /// A field of a structure.
    pub fn field(self, structure: Value<'m>, place: u32) -> Value<'m> {
        Value::new(unsafe { LLVMBuildExtractValue(self.raw(), structure.0, place, UNNAMED) })
    }
}

impl Value<'_> {
    /// Lets LLVM fuse this product or sum with another that allows it.
    pub fn contracted(self) -> Self {
        if self.is(LLVMIsAInstruction) && unsafe { LLVMCanValueUseFastMathFlags(self.0) } != 0 {
            unsafe { LLVMSetFastMathFlags(self.0, LLVMFastMathAllowContract) };
        }
        self
    }
}
