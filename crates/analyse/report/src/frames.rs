//! Tells whose code each frame is, and gives it a name and a place.

use eaves_profile::{Frame, FrameKind, Module, Profile, Role, Stacks};

use crate::call_tree::TreeFrame;
use crate::document::{Place, Row};
use crate::names::brief_name;
use crate::{excerpt, place};

pub struct Frames<'a> {
    pub profile: &'a Profile,
    pub stacks: &'a Stacks,
    /// The role of each frame's module. Python's frames have none.
    roles: Vec<Option<Role>>,
    is_own: Vec<bool>,
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl<'a> Frames<'a> {
    pub fn new(profile: &'a Profile, stacks: &'a Stacks) -> Self {
        let modules: Vec<Role> = profile.modules.iter().map(Module::role).collect();
        let role = |frame: &Frame| Some(modules[profile.functions[frame.function?].module]);
        let is_own = |frame: &Frame| {
            frame.source.line.is_some()
                && (frame.has_source || frame.kind == FrameKind::Python)
                && !frame.source.is_in_library()
                && role(frame).is_none_or(|it| it == Role::Program)
        };
        Self {
            profile,
            stacks,
            roles: stacks.frames.iter().map(role).collect(),
            is_own: stacks.frames.iter().map(is_own).collect(),
        }
    }

    pub fn role(&self, frame: usize) -> Option<Role> {
        self.roles[frame]
    }

    /// Whether it is a line of the program's own source.
    pub fn is_own(&self, frame: usize) -> bool {
        self.is_own[frame]
    }

    /// The symbol of its compiled function.
    pub fn symbol(&self, frame: usize) -> &'a str {
        let function = self.stacks.frames[frame].function.map(|it| &self.profile.functions[it]);
        function.and_then(|it| it.symbol.as_deref()).unwrap_or_default()
    }

    /// The frame that a user would change: the innermost of their own, or else of any code but a runtime.
    pub fn responsible(&self, stack: Option<usize>) -> Option<usize> {
        let frames = || {
            self.stacks
                .frames_of(stack)
                .filter(|&it| self.stacks.frames[it].kind != FrameKind::Missing)
        };
        frames().find(|&it| self.is_own(it)).or_else(|| frames().find(|&it| !self.is_runtime(it)))
    }

    pub fn is_runtime(&self, frame: usize) -> bool {
        matches!(
            self.role(frame),
            Some(Role::System | Role::OpenMp | Role::Mpi | Role::Python | Role::Managed)
        )
    }

    fn place(&self, frame: usize) -> (String, Place) {
        let Frame { kind, function, source, .. } = &self.stacks.frames[frame];
        let compiled =
            function.map(|it| place::function_place(self.profile, it)).unwrap_or_default();
        let name = match (kind, *function) {
            (FrameKind::Compiled, Some(function)) => {
                Some(place::name_of(self.profile, function, &compiled))
            }
            _ => source.function.clone(),
        };
        let name = name.unwrap_or_else(|| "(frames missing)".into());
        let function = if *kind == FrameKind::Compiled {
            compiled.function.clone()
        } else {
            source.function.clone()
        };
        let brief =
            if *kind == FrameKind::Python || function.is_none() { name } else { brief_name(&name) };
        (brief, Place { function, file: source.file.clone(), line: source.line, ..compiled })
    }

    /// Starts the row of a frame's line, which quotes it.
    pub fn row(&self, frame: usize) -> Row {
        let (name, mut place) = self.place(frame);
        let line = place.file.as_ref().zip(place.line);
        place.source = Vec::from_iter(
            line.and_then(|(file, line)| excerpt::line_of(self.profile, file, line)),
        );
        Row { name, place: Some(place), ..Row::default() }
    }

    /// The lines of a native function are one frame of the call tree.
    pub fn in_tree(&self, frame: usize) -> TreeFrame {
        let ((name, place), kind) = (self.place(frame), self.stacks.frames[frame].kind);
        let file = base_name(place.file.as_deref().unwrap_or(&place.module));
        TreeFrame {
            place: match (kind, place.line) {
                (FrameKind::Python, Some(line)) => format!("{file}:{line}"),
                (FrameKind::Compiled, _) => base_name(&place.module).into(),
                _ => file.into(),
            },
            kind: match kind {
                FrameKind::Compiled => "compiled",
                FrameKind::Inlined => "inlined",
                FrameKind::Python => "python",
                FrameKind::Missing => "missing",
            }
            .into(),
            // Some instructions of a function have no line.
            is_own: if kind == FrameKind::Compiled {
                self.role(frame) == Some(Role::Program)
            } else {
                self.is_own(frame)
            },
            signature: place.function.filter(|full| *full != name),
            name,
        }
    }
}
