//! Lowers a kernel's statements to operations on registers, and allocates those registers.

use std::ops::Range;

use eaves_result::{Architecture, Isa};

use super::options::BuildOptions;
use crate::frame::Slot;
use crate::kernel::{Binary, Element, Expr, Kernel, Layout, Statement};
use crate::program::{Address, Fused, Memory, Op, Operand, Register};
use crate::target::Target;

/// A register that holds a partial result of a reduction.
#[derive(Clone, Copy)]
pub struct Accumulator {
    pub register: Register,
    /// The index of the reduction.
    pub reduction: usize,
}

/// The division of the vector registers among constants, accumulators and temporaries.
pub struct Registers {
    /// The register of each constant. It is empty if the constants are read from the frame.
    pub constants: Vec<Register>,
    /// The accumulators, sorted by reduction.
    pub accumulators: Vec<Accumulator>,
    pub scratch: [Register; 2],
    temporaries: Range<Register>,
}

impl Registers {
    pub fn new(
        kernel: &Kernel,
        target: Target,
        accumulators: usize,
        with_constants: bool,
    ) -> Option<Self> {
        let constants = if with_constants { kernel.constants.len() } else { 0 };
        let scratch = if kernel.is_contiguous() || target.isa.is_scalar() { 0 } else { 2 };
        let reserved = constants + accumulators + scratch;
        let free =
            Register::try_from(usize::from(target.registers()).checked_sub(reserved)?).ok()?;
        let temporaries = scratch as Register..scratch as Register + free;
        let mut rest = temporaries.end..target.registers();
        // Each reduction gets one accumulator, and the rest go to the longest dependency chains. An
        // FMA has a longer latency than an add.
        let mut counts = vec![1; kernel.reductions.len()];
        let chain = |reduction| {
            let cycles = kernel.body.iter().map(|statement| match statement {
                Statement::Reduce(n, _, Expr::Binary(Binary::Mul, ..)) if *n == reduction => 4000,
                Statement::Reduce(n, ..) if *n == reduction => 3000,
                _ => 0,
            });
            cycles.sum::<usize>()
        };
        for _ in counts.len()..accumulators {
            let neediest = (0..counts.len()).rev().max_by_key(|&n| chain(n) / counts[n])?;
            counts[neediest] += 1;
        }
        let reduction_of =
            counts.iter().enumerate().flat_map(|(n, &count)| std::iter::repeat_n(n, count));
        Some(Self {
            constants: rest.by_ref().take(constants).collect(),
            accumulators: rest
                .zip(reduction_of)
                .map(|(register, reduction)| Accumulator { register, reduction })
                .collect(),
            // Low registers have shorter encodings, and Bochs rejects a gather whose index register
            // is above 15.
            scratch: [0, 1],
            temporaries,
        })
    }

    /// The positions in `accumulators` that belong to a reduction.
    pub fn accumulators_of(&self, reduction: usize) -> Range<usize> {
        let before = |limit| self.accumulators.partition_point(|it| it.reduction < limit);
        before(reduction)..before(reduction + 1)
    }
}

/// The start of a vector: its part of the arrays, and its distance in iterations from that part's
/// pointers.
#[derive(Clone, Copy)]
pub struct Position {
    pub part: usize,
    pub iteration: i64,
}

/// A value that is in a register, or that can be loaded when it is needed.
#[derive(Clone, Copy)]
enum Value {
    Register(Register),
    Memory { at: Memory, can_be_operand: bool },
}

/// The code generator for the statements of one block.
pub struct Body<'a> {
    kernel: &'a Kernel,
    build: &'a BuildOptions,
    registers: &'a Registers,
    /// The number of peeled iterations, after which the pointers start.
    peeled: usize,
    is_scalar: bool,
    /// How often each statement's value is used.
    uses: Vec<usize>,
    /// The number of remaining uses of the value in each temporary register.
    pending: Vec<usize>,
    next_temporary: usize,
    next_accumulator: Vec<usize>,
    ops: Vec<Op>,
}

/// One unrolled copy of the loop body, with the values of its statements so far. A load is deferred
/// until its first use.
struct UnrolledCopy {
    position: Position,
    values: Vec<Option<Value>>,
}

impl<'a> Body<'a> {
    pub fn new(
        kernel: &'a Kernel,
        build: &'a BuildOptions,
        registers: &'a Registers,
        peeled: usize,
        is_scalar: bool,
    ) -> Self {
        let mut uses = vec![0; kernel.body.len()];
        for expr in kernel.body.iter().filter_map(Statement::expr) {
            expr.walk(&mut |part| {
                if let Expr::Value(statement) = part {
                    uses[*statement] += 1;
                }
            });
        }
        Self {
            kernel,
            build,
            registers,
            peeled,
            is_scalar,
            uses,
            pending: (0..registers.temporaries.end)
                .map(|n| usize::from(n < registers.temporaries.start))
                .collect(),
            next_temporary: 0,
            next_accumulator: vec![0; kernel.reductions.len()],
            ops: Vec::new(),
        }
    }

    /// Emits the body at each position, interleaving `group` copies. Returns `None` if the
    /// registers run out. A group's stores to one array are adjacent, because cores merge
    /// neighbouring stores.
    pub fn ops(&mut self, positions: &[Position], group: usize) -> Option<Vec<Op>> {
        for positions in positions.chunks(group) {
            let mut copies: Vec<UnrolledCopy> = positions
                .iter()
                .map(|&position| UnrolledCopy { position, values: Vec::new() })
                .collect();
            for (number, statement) in self.kernel.body.iter().enumerate() {
                let mut stores = Vec::new();
                for copy in &mut copies {
                    let value = self.statement(copy, number, statement, &mut stores)?;
                    copy.values.push(value);
                }
                for (from, to) in stores {
                    let non_temporal = self.build.non_temporal && !self.is_scalar;
                    self.ops.push(Op::Store { from, to, non_temporal });
                    self.release(from);
                }
            }
        }
        Some(std::mem::take(&mut self.ops))
    }

    fn statement(
        &mut self,
        copy: &mut UnrolledCopy,
        number: usize,
        statement: &Statement,
        stores: &mut Vec<(Register, Memory)>,
    ) -> Option<Option<Value>> {
        let uses = self.uses[number];
        let register = match statement {
            Statement::Load(element) => {
                let value = self.element(copy.position, *element);
                if uses > 0 && !self.loads_in_pairs() {
                    return Some(Some(value));
                }
                self.in_register(value)?
            }
            Statement::Let(expr) => {
                self.evaluate(copy, expr).and_then(|value| self.in_register(value))?
            }
            Statement::Store(element, expr) => {
                let register =
                    self.evaluate(copy, expr).and_then(|value| self.in_register(value))?;
                let Value::Memory { at, .. } = self.element(copy.position, *element) else {
                    return None;
                };
                self.retain(register, 1);
                stores.push((register, at));
                register
            }
            Statement::Reduce(reduction, join, expr) => {
                self.reduce(copy, *reduction, *join, expr)?;
                return Some(None);
            }
        };
        self.retain(register, uses);
        self.release(register);
        Some(Some(Value::Register(register)))
    }

    /// NEON loads two neighbouring vectors with one instruction, if their loads are adjacent.
    fn loads_in_pairs(&self) -> bool {
        let loads = self.kernel.body.iter().filter(|step| matches!(step, Statement::Load(_)));
        self.build.target.isa == Isa::Neon && loads.count() <= 6
    }

    fn element(&self, position: Position, element: Element) -> Value {
        let address = |number: usize, offset: i64| {
            let array = &self.kernel.arrays[number];
            let elements = position.iteration * array.stride() as i64 + offset;
            let pointer = position.part * self.kernel.arrays.len() + number;
            Address { pointer, offset: elements * self.kernel.element_bytes(array) as i64 }
        };
        let target = self.build.target;
        let lanes = if self.is_scalar { 1 } else { target.lanes(self.kernel.precision) };
        let start = address(element.array, element.offset);
        let at = match self.kernel.arrays[element.array].layout {
            Layout::Strided(stride) if stride == 1 || lanes == 1 => Memory::Contiguous(start),
            Layout::Strided(stride) => {
                Memory::Strided(start, stride * self.kernel.precision.bytes())
            }
            Layout::Indexed(indices) => {
                Memory::Indexed { base: start.pointer, indices: address(indices, 0) }
            }
        };
        let first = (self.build.shifts[element.array] + self.peeled) as i64 + element.offset;
        // SSE arithmetic faults on an unaligned memory operand.
        let is_aligned = target.isa != Isa::Sse || first.rem_euclid(lanes as i64) == 0;
        let can_be_operand = target.arch == Architecture::X86_64
            && is_aligned
            && matches!(at, Memory::Contiguous(_));
        Value::Memory { at, can_be_operand }
    }

    /// Allocates registers round-robin, so that a core without renaming can overlap the work.
    fn allocate(&mut self) -> Option<Register> {
        let count = self.pending.len();
        let mut candidates = (0..count).map(|n| (self.next_temporary + n) % count);
        let register = candidates.find(|&register| self.pending[register] == 0)?;
        (self.pending[register], self.next_temporary) = (1, register + 1);
        Some(register as Register)
    }

    fn retain(&mut self, register: Register, uses: usize) {
        if let Some(pending) = self.pending.get_mut(usize::from(register)) {
            *pending += uses;
        }
    }

    fn release(&mut self, register: Register) {
        if let Some(pending) = self.pending.get_mut(usize::from(register)) {
            *pending -= 1;
        }
    }

    fn release_operand(&mut self, operand: Operand) {
        if let Operand::Register(register) = operand {
            self.release(register);
        }
    }

    fn is_last_use(&self, value: Value) -> bool {
        matches!(value, Value::Register(register) if self.pending.get(usize::from(register)) == Some(&1))
    }

    fn in_register(&mut self, value: Value) -> Option<Register> {
        match value {
            Value::Register(register) => Some(register),
            Value::Memory { at, .. } => {
                let to = self.allocate()?;
                self.ops.push(Op::Load { to, from: at });
                Some(to)
            }
        }
    }

    fn operand(&mut self, value: Value) -> Option<Operand> {
        match value {
            Value::Memory { at, can_be_operand: true } => Some(Operand::Memory(at)),
            _ => self.in_register(value).map(Operand::Register),
        }
    }

    /// Chooses the register for a result. It reuses the first operand's if this is its last use.
    fn destination(&mut self, first: Register) -> Option<Register> {
        if self.is_last_use(Value::Register(first)) {
            return Some(first);
        }
        let to = self.allocate()?;
        self.release(first);
        Some(to)
    }

    /// Prepares the operands of an operation. If they commute, the memory operand goes last.
    fn operands(
        &mut self,
        left: Value,
        right: Value,
        commute: bool,
    ) -> Option<(Register, Operand)> {
        let is_memory = |value| matches!(value, Value::Memory { .. });
        let swap = !is_memory(right) && (is_memory(left) || self.is_last_use(right));
        let (left, right) = if commute && swap { (right, left) } else { (left, right) };
        Some((self.in_register(left)?, self.operand(right)?))
    }

    /// Returns the factors if the expression is a product that may become part of an FMA.
    fn product<'e>(&self, expr: &'e Expr) -> Option<[&'e Expr; 2]> {
        match expr {
            Expr::Binary(Binary::Mul, left, right)
                if self.build.variant.fused && self.build.target.isa.has_fma() =>
            {
                Some([left, right])
            }
            _ => None,
        }
    }

    fn fuse(
        &mut self,
        copy: &mut UnrolledCopy,
        form: Fused,
        sum: Register,
        factors: [&Expr; 2],
    ) -> Option<()> {
        let (left, right) = (self.evaluate(copy, factors[0])?, self.evaluate(copy, factors[1])?);
        let (left, right) = self.operands(left, right, true)?;
        self.ops.push(Op::Fma { form, sum, left, right });
        self.release(left);
        self.release_operand(right);
        Some(())
    }

    fn evaluate(&mut self, copy: &mut UnrolledCopy, expr: &Expr) -> Option<Value> {
        let register = match expr {
            Expr::Constant(number) => match self.registers.constants.get(*number) {
                Some(&register) => register,
                None => {
                    let can_be_operand = self.build.target.arch == Architecture::X86_64;
                    return Some(Value::Memory {
                        at: Memory::Slot(Slot::Constant(*number)),
                        can_be_operand,
                    });
                }
            },
            Expr::Value(statement) => match (copy.values[*statement]?, self.uses[*statement]) {
                (memory @ Value::Memory { .. }, uses @ 2..) => {
                    let register = self.in_register(memory)?;
                    self.retain(register, uses - 1);
                    copy.values[*statement] = Some(Value::Register(register));
                    register
                }
                (value, _) => return Some(value),
            },
            Expr::Unary(operator, operand) => {
                let from =
                    self.evaluate(copy, operand).and_then(|value| self.in_register(value))?;
                let to = self.destination(from)?;
                self.ops.push(Op::Unary { operator: *operator, to, from });
                to
            }
            Expr::Binary(operator, left, right) => self.binary(copy, *operator, left, right)?,
        };
        Some(Value::Register(register))
    }

    fn binary(
        &mut self,
        copy: &mut UnrolledCopy,
        operator: Binary,
        left: &Expr,
        right: &Expr,
    ) -> Option<Register> {
        let fusion = match (operator, self.product(left), self.product(right)) {
            (Binary::Add, _, Some(factors)) => Some((Fused::Add, left, factors)),
            (Binary::Add, Some(factors), _) => Some((Fused::Add, right, factors)),
            (Binary::Sub, _, Some(factors)) => Some((Fused::SubtractProduct, left, factors)),
            (Binary::Sub, Some(factors), _) => Some((Fused::SubtractSum, right, factors)),
            _ => None,
        };
        if let Some((form, addend, factors)) = fusion {
            let from = self.evaluate(copy, addend).and_then(|value| self.in_register(value))?;
            let sum = self.destination(from)?;
            self.ops.extend((sum != from).then_some(Op::Move { to: sum, from }));
            return self.fuse(copy, form, sum, factors).map(|()| sum);
        }
        let (left, right) = (self.evaluate(copy, left)?, self.evaluate(copy, right)?);
        let commute = !matches!(operator, Binary::Sub | Binary::Div);
        let (left, right) = self.operands(left, right, commute)?;
        let to = self.destination(left)?;
        self.ops.push(Op::Binary { operator, to, left, right });
        self.release_operand(right);
        Some(to)
    }

    /// Scalar iterations accumulate in the frame, because a scalar instruction may clear a vector's
    /// other lanes.
    fn reduce(
        &mut self,
        copy: &mut UnrolledCopy,
        reduction: usize,
        join: Binary,
        expr: &Expr,
    ) -> Option<()> {
        let remainder = Memory::Slot(Slot::Remainder(reduction));
        let sum = if self.is_scalar {
            self.in_register(Value::Memory { at: remainder, can_be_operand: false })?
        } else {
            let own = self.registers.accumulators_of(reduction);
            let turn = self.next_accumulator[reduction];
            self.next_accumulator[reduction] += 1;
            self.registers.accumulators[own.start + turn % own.len()].register
        };
        match (join, self.product(expr)) {
            (Binary::Add, Some(factors)) => self.fuse(copy, Fused::Add, sum, factors)?,
            (Binary::Sub, Some(factors)) => {
                self.fuse(copy, Fused::SubtractProduct, sum, factors)?
            }
            _ => {
                let right = self.evaluate(copy, expr).and_then(|value| self.operand(value))?;
                self.ops.push(Op::Binary { operator: join, to: sum, left: sum, right });
                self.release_operand(right);
            }
        }
        if self.is_scalar {
            self.ops.push(Op::Store { from: sum, to: remainder, non_temporal: false });
            self.release(sum);
        }
        Some(())
    }
}
