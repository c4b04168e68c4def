//! Switches the terminal to its alternate screen and unbuffered keys, and restores it however the
//! view ends.

use std::io::{self, Write};

use nix::sys::signal::{Signal, raise};
use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};

use crate::render::{TextStyle, Tone};

/// The escape sequences that enter the alternate screen, with no cursor and no line wrapping, and
/// that leave it.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[?7h\x1b[?25h\x1b[?1049l";

pub enum Key {
    Quit,
    Scroll(isize),
}

pub struct Terminal {
    before: Termios,
}

fn send(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())
}

impl Terminal {
    pub fn enter() -> io::Result<Self> {
        let terminal = Self { before: tcgetattr(io::stdin())? };
        let mut single_keys = terminal.before.clone();
        single_keys.local_flags.remove(LocalFlags::ICANON | LocalFlags::ECHO);
        tcsetattr(io::stdin(), SetArg::TCSANOW, &single_keys)?;
        send(ENTER).map(|()| terminal)
    }

    /// Handles Ctrl-Z. It returns once the shell has resumed eaves.
    pub fn suspend(self) -> io::Result<Self> {
        drop(self);
        raise(Signal::SIGSTOP)?;
        Self::enter()
    }

    /// The style of the terminal, which may have been resized.
    pub fn text_style(&self) -> TextStyle {
        let (_, width) = console::Term::stdout().size();
        let colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        TextStyle { colour, is_terminal: true, width: width.into() }
    }

    /// The number of lines above the status line.
    pub fn height(&self) -> usize {
        let (height, _) = console::Term::stdout().size();
        usize::from(height).max(2) - 1
    }

    pub fn key(&self) -> Key {
        let (mut bytes, page) = ([0; 64], self.height() as isize);
        let length = nix::unistd::read(io::stdin(), &mut bytes).unwrap_or(0);
        match &bytes[..length] {
            typed if typed.is_empty() || typed.contains(&b'q') => Key::Quit,
            [.., b'[' | b'O', b'A'] | b"k" => Key::Scroll(-1),
            [.., b'[' | b'O', b'B'] | b"j" => Key::Scroll(1),
            [.., b'5', b'~'] => Key::Scroll(-page),
            [.., b'6', b'~'] | b" " => Key::Scroll(page),
            _ => Key::Scroll(0),
        }
    }

    /// Shows the text from line `scroll` on, or from an earlier line if the screen would not be
    /// full. It returns that line's index.
    pub fn show(&self, text: &str, scroll: usize) -> io::Result<usize> {
        let lines: Vec<&str> = text.lines().collect();
        let (text_style, height) = (self.text_style(), self.height());
        let first = scroll.min(lines.len().saturating_sub(height));
        let body: String =
            lines.iter().skip(first).take(height).map(|line| format!("\x1b[2K{line}\n")).collect();
        let keys = if lines.len() > height { "q quits; the arrows scroll" } else { "q quits" };
        send(&format!(
            "\x1b[H{body}\x1b[J\x1b[{};1H{}",
            height + 1,
            text_style.paint(Tone::Faint, keys)
        ))
        .map(|()| first)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = send(LEAVE);
        let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, &self.before);
    }
}
