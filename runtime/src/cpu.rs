//! Spreads a launch's programs over the CPU's cores.
//!
//! Programs are handed out in ascending order, so one that waits for an earlier one never waits for work that nobody
//! has taken. The caller's thread works too, and waits only for helpers that have joined in: a launch finishes even
//! if none ever does, as in the child of a `fork`.

mod team;

#[doc(hidden)]
pub use team::{Parallel, Team, borrow_team};

use std::num::NonZero;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// A launch shorter than this is over before a sleeping thread could help.
const WORTH_WAKING: Duration = Duration::from_micros(40);
/// A piece is this share of a thread's part of the programs that are left.
const PIECES_PER_THREAD: u64 = 2;
/// With this many programs for each thread, timing one alone costs little.
const WORTH_TIMING: u64 = 16;
const STACK_SIZE: usize = 16 << 20;
const THREAD_LIMIT: usize = 1024;

/// `RED_NUM_THREADS`, or else the size of a borrowed team, or the number of cores that this process may use.
pub fn default_threads() -> usize {
    static COUNTS: OnceLock<[Option<NonZero<usize>>; 2]> = OnceLock::new();
    let [asked, cores] = COUNTS.get_or_init(|| {
        let asked = std::env::var("RED_NUM_THREADS").ok().and_then(|text| text.parse().ok());
        [asked, thread::available_parallelism().ok()]
    });
    let borrowed = || Team::current().map(|(_, size)| size);
    asked.map(NonZero::get).or_else(borrowed).or(cores.map(NonZero::get)).map_or(1, |count| count.min(THREAD_LIMIT))
}

/// Calls `run(worker, programs)` on pieces of `0..count`, on up to `threads` threads. `worker` is below `threads`, and
/// no two calls at one time have the same one. After an error no new piece starts, and the earliest piece's error is
/// returned.
pub fn for_each_program<E: Send>(
    count: u64,
    threads: usize,
    run: impl Fn(usize, Range<u64>) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let threads = threads.min(usize::try_from(count).unwrap_or(usize::MAX));
    if threads <= 1 {
        return if count == 0 { Ok(()) } else { run(0, 0..count) };
    }
    let mut first = 0;
    if count >= WORTH_TIMING * threads as u64 {
        let start = Instant::now();
        run(0, 0..1)?;
        first = 1;
        if start.elapsed().as_nanos() * u128::from(count) < WORTH_WAKING.as_nanos() {
            return run(0, 1..count);
        }
    }
    // Long pieces keep neighbours on one core, and the short ones at the end even the threads out.
    let end_of = |start: u64| start + ((count - start) / (PIECES_PER_THREAD * threads as u64)).max(1);
    let next = AtomicU64::new(first);
    let failures = Mutex::new(Vec::new());
    let job = |worker| {
        let take = |start| (start < count).then(|| end_of(start));
        while let Ok(start) = next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take) {
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| run(worker, start..end_of(start))));
            if !matches!(outcome, Ok(Ok(()))) {
                next.fetch_max(count, Ordering::Relaxed);
                lock(&failures).push((start, outcome));
            }
        }
    };
    match Team::current() {
        Some((team, size)) if size >= threads => team.share(threads, &job),
        _ => POOL.share(threads - 1, &job),
    }
    let earliest = lock(&failures).drain(..).min_by_key(|failure| failure.0);
    earliest.map_or(Ok(()), |(_, outcome)| outcome.unwrap_or_else(|payload| panic::resume_unwind(payload)))
}

/// Runs each program on a thread of its own, so that any may wait for any other. If they cannot all start, none does.
#[doc(hidden)]
pub fn with_all_programs<E: Send>(
    count: u64,
    run: impl Fn(Range<u64>) -> Result<(), E> + Sync,
) -> crate::Result<Result<(), E>> {
    let refusal = format!("a cooperative launch on the CPU needs a thread for each of its {count} programs");
    if count > THREAD_LIMIT as u64 {
        crate::bail!("{refusal}, past the limit of {THREAD_LIMIT}");
    }
    let (all_started, run) = (&OnceLock::new(), &run);
    thread::scope(|scope| {
        let start = |program| {
            let work = move || if *all_started.wait() { run(program..program + 1) } else { Ok(()) };
            thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work)
        };
        let threads: std::io::Result<Vec<_>> = (0..count).map(start).collect();
        let _ = all_started.set(threads.is_ok());
        let mut threads = threads.map_err(|error| crate::Error::from(error).about(refusal))?.into_iter();
        Ok(threads.try_for_each(|thread| thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))))
    })
}

type Job<'a> = &'a (dyn Fn(usize) + Sync);

static POOL: Pool = Pool {
    state: Mutex::new(State { job: None, open_places: 0, working: 0, spawned: 0 }),
    job_posted: Condvar::new(),
    helper_left: Condvar::new(),
};

struct Pool {
    state: Mutex<State>,
    job_posted: Condvar,
    helper_left: Condvar,
}

struct State {
    job: Option<Job<'static>>,
    /// How many more helpers may join the job. Each takes the count as its number.
    open_places: usize,
    working: usize,
    spawned: usize,
}

impl Pool {
    /// Runs `job`, which must not panic, on this thread and on those of `helpers` others that wake in time.
    fn share(&'static self, helpers: usize, job: Job<'_>) {
        let mut state = lock(&self.state);
        if state.job.is_some() {
            // Another launch has the helpers.
            drop(state);
            return job(0);
        }
        let spawn = || thread::Builder::new().name("red-worker".into()).stack_size(STACK_SIZE).spawn(|| self.help());
        while state.spawned < helpers && spawn().is_ok() {
            state.spawned += 1;
        }
        // SAFETY: the job is withdrawn below, once no helper can join it and all that did have left.
        state.job = Some(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) });
        state.open_places = helpers;
        drop(state);
        self.job_posted.notify_all();
        job(0);
        let mut state = lock(&self.state);
        state.open_places = 0;
        let all_left = self.helper_left.wait_while(state, |state| state.working > 0);
        all_left.unwrap_or_else(PoisonError::into_inner).job = None;
    }

    fn help(&self) {
        let mut state = lock(&self.state);
        loop {
            let (Some(job), worker @ 1..) = (state.job, state.open_places) else {
                state = self.job_posted.wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            state.open_places -= 1;
            state.working += 1;
            drop(state);
            job(worker);
            state = lock(&self.state);
            state.working -= 1;
            self.helper_left.notify_one();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_program_runs_once_and_may_wait_for_the_one_before() {
        for (count, threads) in [(0, 4), (1, 4), (3, 4), (1000, 1), (1000, 3), (100_000, 2)] {
            let finished = AtomicU64::new(0);
            let outcome = for_each_program(count, threads, |worker, programs| {
                assert!(worker < threads);
                for program in programs {
                    while finished.load(Ordering::Acquire) < program {
                        thread::yield_now();
                    }
                    assert_eq!(finished.fetch_add(1, Ordering::Release), program);
                }
                Ok::<(), ()>(())
            });
            assert_eq!((outcome, finished.into_inner()), (Ok(()), count));
        }
    }

    #[test]
    fn the_earliest_error_is_returned() {
        let outcome = for_each_program(64, 4, |_, mut programs| {
            thread::sleep(Duration::from_micros(200));
            programs.find(|&program| program >= 9).map_or(Ok(()), Err)
        });
        assert_eq!(outcome, Err(9));
    }
}
