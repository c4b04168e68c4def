//! The properties of a kernel that `likwid-bench -l` shows. FLOPs, bytes, loads and stores are per
//! element.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Element {
    Double,
    Single,
    Integer,
}

impl Element {
    /// The bytes of the value 1 in this type.
    pub fn one(self) -> Vec<u8> {
        match self {
            Self::Double => 1f64.to_ne_bytes().into(),
            Self::Single => 1f32.to_ne_bytes().into(),
            Self::Integer => 1i32.to_ne_bytes().into(),
        }
    }

    pub fn bytes(self) -> usize {
        self.one().len()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Instructions {
    /// The instructions outside the loop.
    pub once: Option<u64>,
    pub in_loop: Option<u64>,
    pub micro_operations: Option<u64>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Properties {
    pub name: String,
    pub description: String,
    pub streams: usize,
    pub element: Element,
    /// The loop stride in elements. Each thread's length is a multiple of it.
    pub stride: u64,
    pub flops: u64,
    pub bytes: u64,
    pub loads: Option<u64>,
    pub stores: Option<u64>,
    /// The instruction counts, which only a `.ptt` file declares.
    pub instructions: Instructions,
}
