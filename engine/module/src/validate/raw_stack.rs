//! The operand stack as the fast loop holds it: in two registers, with no checks of its bounds.
#![allow(unsafe_code)]

use super::Ty;
use super::shapes::Shape;

/// How many extra floors lie under the outermost frame, so that this many slots can always be read.
pub(super) const WINDOW: usize = 8;

/// A view of the validator's stack.
///
/// Every slot under `top` is initialised, and at least [`WINDOW`] of them are floors.
pub(super) struct RawStack {
    bottom: *mut Ty,
    /// Just past the top operand.
    top: *mut Ty,
    /// Where `top` would be at the greatest height so far, with the present number of floors.
    peak: *mut Ty,
}

impl RawStack {
    /// A view of `stack` with room for `pushes` more, which has been `peak` long, counting today's floors.
    ///
    /// # Safety
    ///
    /// `stack` starts with [`WINDOW`] floors, and is not used again until [`close`](Self::close).
    /// The view grows by at most `pushes`, and no method is asked to remove one of those floors.
    #[inline(always)]
    pub unsafe fn open(stack: &mut Vec<Ty>, pushes: usize, peak: usize) -> Self {
        stack.reserve(pushes + 1);
        let bottom = stack.as_mut_ptr();
        Self {
            bottom,
            top: bottom.wrapping_add(stack.len()),
            peak: bottom.wrapping_add(peak),
        }
    }

    /// Hands the operands back to the `stack` that was opened, and returns the new peak.
    #[inline(always)]
    pub fn close(self, stack: &mut Vec<Ty>) -> usize {
        assert_eq!(self.bottom, stack.as_mut_ptr());
        // SAFETY: it is the same buffer, and every slot under `top` is initialised.
        unsafe { stack.set_len(self.len() as usize) };
        (self.peak.addr() - self.bottom.addr()) / size_of::<Ty>()
    }

    #[inline(always)]
    pub fn len(&self) -> u32 {
        ((self.top.addr() - self.bottom.addr()) / size_of::<Ty>()) as u32
    }

    /// The top [`WINDOW`] slots, the top one last.
    #[inline(always)]
    pub fn window(&self) -> &[Ty; WINDOW] {
        // SAFETY: there are at least `WINDOW` initialised slots under `top`.
        unsafe { &*self.top.sub(WINDOW).cast() }
    }

    /// The slot `depth` from the top, where 1 is the top one.
    #[inline(always)]
    pub fn get(&self, depth: usize) -> Ty {
        self.window()[WINDOW.wrapping_sub(depth) % WINDOW]
    }

    #[inline(always)]
    pub fn pop(&mut self, count: usize) {
        self.top = self.top.wrapping_sub(count);
    }

    /// Pushes `ty` if `count` is 1, and nothing if it is 0, without raising the peak.
    #[inline(always)]
    pub fn put(&mut self, ty: Ty, count: usize) {
        // SAFETY: `open` reserved a slot beyond all that the view grows by.
        unsafe { self.top.write(ty) };
        self.top = self.top.wrapping_add(count);
    }

    #[inline(always)]
    pub fn note_peak(&mut self) {
        self.peak = std::hint::select_unpredictable(self.top > self.peak, self.top, self.peak);
    }

    #[inline(always)]
    pub fn push(&mut self, ty: Ty) {
        self.put(ty, 1);
        self.note_peak();
    }

    /// Pops an operand if it has exactly the type `ty`.
    #[inline(always)]
    pub fn take(&mut self, ty: Ty) -> Option<()> {
        (self.get(1) == ty).then(|| self.pop(1))
    }

    /// Applies an opcode's signature if the operands have exactly its types.
    #[inline(always)]
    pub fn apply(&mut self, shape: &Shape) -> Option<()> {
        // SAFETY: a shape pops one operand or two, which is within the window.
        let first = unsafe { self.top.sub(shape.pops.into()).read() };
        (self.get(1) == shape.last && first == shape.first).then(|| {
            self.pop(shape.pops.into());
            self.put(shape.result, shape.pushes.into());
        })
    }

    #[inline(always)]
    pub fn push_floor(&mut self) {
        self.put(Ty::FLOOR, 1);
        self.peak = self.peak.wrapping_add(1);
    }

    #[inline(always)]
    pub fn pop_floor(&mut self) {
        self.pop(1);
        self.peak = self.peak.wrapping_sub(1);
    }

    /// Pops down to the length `len`.
    #[inline(always)]
    pub fn truncate(&mut self, len: u32) {
        self.top = self.bottom.wrapping_add(len as usize);
    }
}
