//! Streams and futures that the host writes and reads.

use std::any::{Any, TypeId};
use std::fmt::Debug;
use std::io::{Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use breakeven::{Result, StoreContextMut};
use breakeven_component::{
    Accessor, ConcurrentStore, Destination, FutureConsumer, FutureReader, Lift, Lower, Source,
    StreamConsumer, StreamProducer, StreamReader, StreamResult, Val, VecBuffer,
};
use fastrand::Rng;
use tokio::sync::{mpsc, oneshot};

use super::{Fixture, Host, assert_says};

type Answer = Poll<Result<StreamResult>>;
pub type Echo<I> = breakeven_component::TypedFunc<(StreamReader<I>, u32), (StreamReader<I>,)>;

/// Is pending, and woken at once, for about half of the polls.
fn hesitate(rng: &mut Rng, cx: &Context<'_>) -> Poll<()> {
    if rng.bool() {
        return Poll::Ready(());
    }
    cx.waker().wake_by_ref();
    Poll::Pending
}

/// Gives its items in pieces of random sizes.
struct Pieces<I>(Vec<I>, Rng);

impl<I: Unpin + Send + 'static> StreamProducer<Host> for Pieces<I> {
    type Item = I;
    type Buffer = VecBuffer<I>;

    fn poll_produce<'a>(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        _: StoreContextMut<'a, Host>,
        mut destination: Destination<'a, I, VecBuffer<I>>,
        _: bool,
    ) -> Answer {
        let Self(items, rng) = self.get_mut();
        ready!(hesitate(rng, cx));
        let piece: Vec<_> = items.drain(..rng.usize(1..12).min(items.len())).collect();
        destination.set_buffer(piece.into());
        Poll::Ready(Ok(match items.len() {
            0 => StreamResult::Dropped,
            _ => StreamResult::Completed,
        }))
    }

    fn try_into(me: Pin<Box<Self>>, ty: TypeId) -> Result<Box<dyn Any>, Pin<Box<Self>>> {
        match ty == TypeId::of::<Vec<I>>() {
            true => Ok(Box::new(Pin::into_inner(me).0)),
            false => Err(me),
        }
    }
}

/// Takes items a few at a time, and may go on waiting after it has.
struct Collect<I>(mpsc::UnboundedSender<I>, Rng);

impl<I: Lift + Send + 'static> StreamConsumer<Host> for Collect<I> {
    type Item = I;

    fn poll_consume(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'_, Host>,
        mut source: Source<'_, I>,
        _: bool,
    ) -> Answer {
        let Self(sender, rng) = self.get_mut();
        let mut items = Vec::with_capacity(rng.usize(1..5));
        source.read(store, &mut items)?;
        items.into_iter().for_each(|item| _ = sender.send(item));
        hesitate(rng, cx).map(|()| Ok(StreamResult::Completed))
    }
}

async fn collect<I: Lift + Send + 'static>(
    accessor: &Accessor<Host>,
    stream: StreamReader<I>,
    seed: u64,
) -> Vec<I> {
    let ((sender, mut receiver), mut all) = (mpsc::unbounded_channel(), Vec::new());
    let consumer = Collect(sender, Rng::with_seed(seed));
    accessor.with(|store| stream.pipe(store, consumer)).unwrap();
    while receiver.recv_many(&mut all, 100).await > 0 {}
    all
}

/// Sends items through the guest's `echo`, or straight to a consumer.
async fn check_echo<I>(wit: &str, size: u32, item: fn(&mut Rng) -> I)
where
    I: Lift + Lower + Clone + Debug + PartialEq + Unpin + Send + Sync + 'static,
{
    let mut fixture = Fixture::new(wit);
    let echo: Echo<I> = fixture.func("echo");
    for seed in 0..30 {
        let mut rng = Rng::with_seed(seed);
        let items: Vec<_> = (0..rng.usize(..60)).map(|_| item(&mut rng)).collect();
        let mut stream = StreamReader::new(&mut fixture.store, Pieces(items.clone(), rng)).unwrap();
        let run = fixture.store.run_concurrent(async |accessor| {
            if seed % 2 == 0 {
                (stream,) = echo
                    .call_concurrent(accessor, (stream, size))
                    .await
                    .unwrap();
            }
            collect(accessor, stream, seed).await
        });
        assert_eq!(run.await.unwrap(), items, "seed {seed}");
        assert_eq!(fixture.store.concurrent_state_table_size(), 0);
    }
}

#[tokio::test]
async fn items_arrive_whole_and_in_order_however_either_end_splits_them_and_waits() {
    check_echo("u8", 1, |rng| rng.u8(..)).await;
    check_echo("", 0, |_| ()).await;
    check_echo("string", 8, |rng| "é".repeat(rng.usize(..9))).await;
    check_echo("(tuple u8 (option u64))", 24, |rng| {
        (rng.u8(..), rng.bool().then(|| rng.u64(..)))
    })
    .await;
}

/// Writes the bytes 0, 1, 2... straight into the reader's memory, for ever. Its sender closes with it.
pub struct Counting(pub u8, pub oneshot::Sender<()>);

impl StreamProducer<Host> for Counting {
    type Item = u8;
    type Buffer = Option<u8>;

    fn poll_produce<'a>(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        store: StoreContextMut<'a, Host>,
        destination: Destination<'a, u8, Option<u8>>,
        _: bool,
    ) -> Answer {
        assert!(!self.1.is_closed());
        let mut memory = destination.as_direct(store, 5);
        while memory.write(&[self.0])? == 1 {
            self.0 = self.0.wrapping_add(1);
        }
        Poll::Ready(Ok(StreamResult::Completed))
    }
}

/// Reads three bytes straight from the writer's memory for each permit, and ends when those do.
struct Permitted(mpsc::UnboundedReceiver<()>, mpsc::UnboundedSender<Vec<u8>>);

impl StreamConsumer<Host> for Permitted {
    type Item = u8;

    fn poll_consume(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'_, Host>,
        source: Source<'_, u8>,
        _: bool,
    ) -> Answer {
        if ready!(self.0.poll_recv(cx)).is_none() {
            return Poll::Ready(Ok(StreamResult::Dropped));
        }
        let mut bytes = Vec::new();
        source.as_direct(store).take(3).read_to_end(&mut bytes)?;
        self.1.send(bytes)?;
        Poll::Ready(Ok(StreamResult::Completed))
    }
}

#[tokio::test]
async fn a_slow_reader_holds_a_fast_writer_back_and_its_end_reaches_the_producer() {
    for through_guest in [true, false] {
        let mut fixture = Fixture::new("u8");
        let (echo, written): (Echo<u8>, _) = (fixture.func("echo"), fixture.relay("written"));
        let (alive, has_ended) = oneshot::channel();
        let mut stream = StreamReader::new(&mut fixture.store, Counting(0, alive)).unwrap();
        let run = fixture.store.run_concurrent(async |accessor| {
            if through_guest {
                (stream,) = echo.call_concurrent(accessor, (stream, 1)).await?;
            }
            let (permit, permits) = mpsc::unbounded_channel();
            let (sender, mut pieces) = mpsc::unbounded_channel();
            accessor.with(|store| stream.pipe(store, Permitted(permits, sender)))?;
            let mut all = Vec::new();
            for _ in 0..50 {
                permit.send(())?;
                all.extend(pieces.recv().await.unwrap());
                tokio::task::yield_now().await;
            }
            assert!(all.iter().copied().eq(0..all.len() as u8));
            let (count,) = written.call_concurrent(accessor, (0,)).await?;
            assert_eq!(count as usize, if through_guest { all.len() } else { 0 });
            drop(permit);
            assert!(has_ended.await.is_err());
            Result::<()>::Ok(())
        });
        run.await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn dropping_a_future_closes_the_stream_in_it_whose_writer_then_ends() {
    let mut fixture = Fixture::new("u8");
    let (echo, store): (Echo<u8>, _) = (fixture.func("echo"), &mut fixture.store);
    let input = StreamReader::new(&mut *store, vec![1]).unwrap();
    let (output,) = echo.call(&mut *store, (input, 1)).unwrap();
    drop(FutureReader::new(&mut *store, async {
        Result::<_>::Ok(output)
    }));
    let run = store.run_concurrent(async |accessor| {
        std::future::poll_fn(|cx| accessor.poll_no_interesting_tasks(cx)).await;
    });
    run.await.unwrap();
    assert_eq!(store.concurrent_state_table_size(), 0);
}

/// Always gives one answer, or else waits until it is told to finish.
struct Stubborn(Option<StreamResult>);

impl StreamProducer<Host> for Stubborn {
    type Item = u8;
    type Buffer = Option<u8>;

    fn poll_produce<'a>(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        _: StoreContextMut<'a, Host>,
        _: Destination<'a, u8, Option<u8>>,
        finish: bool,
    ) -> Answer {
        let answer = self.0.or(finish.then_some(StreamResult::Cancelled));
        answer.map_or(Poll::Pending, |answer| Poll::Ready(Ok(answer)))
    }
}

#[test]
fn a_cancelled_read_reaches_the_producer_and_an_empty_answer_is_a_trap() {
    let read_and_cancel = |answer| {
        let mut fixture = Fixture::new("u8");
        let func = fixture.func::<_, (u32,)>("read-and-cancel");
        let stream = StreamReader::new(&mut fixture.store, Stubborn(answer))?;
        let outcome = func.call(&mut fixture.store, (stream,))?;
        assert_eq!(fixture.store.concurrent_state_table_size(), 0);
        Ok(outcome)
    };
    assert_eq!(read_and_cancel(None).unwrap(), (2,));
    assert_says(read_and_cancel(Some(StreamResult::Completed)), "no item");
    assert_says(read_and_cancel(Some(StreamResult::Cancelled)), "not been");
}

struct Deliver(Option<oneshot::Sender<String>>);

impl FutureConsumer<Host> for Deliver {
    type Item = String;

    fn poll_consume(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        store: StoreContextMut<'_, Host>,
        mut source: Source<'_, String>,
        _: bool,
    ) -> Poll<Result<()>> {
        let mut value = None;
        source.read(store, &mut value)?;
        self.0.take().unwrap().send(value.unwrap()).unwrap();
        Poll::Ready(Ok(()))
    }
}

#[tokio::test]
async fn a_futures_value_goes_through_the_guest_or_straight_to_the_host() {
    let mut fixture = Fixture::new("string");
    let forward = fixture.func::<_, (FutureReader<String>,)>("forward");
    for through_guest in [true, false] {
        let ((promise, value), (sender, answer)) = (oneshot::channel(), oneshot::channel());
        let mut future = FutureReader::new(&mut fixture.store, value).unwrap();
        let run = fixture.store.run_concurrent(async |accessor| {
            if through_guest {
                (future,) = forward.call_concurrent(accessor, (future,)).await?;
            }
            accessor.with(|store| future.pipe(store, Deliver(Some(sender))))?;
            promise.send("late".to_owned()).unwrap();
            let answer = answer.await?;
            std::future::poll_fn(|cx| accessor.poll_no_interesting_tasks(cx)).await;
            Result::<_>::Ok(answer)
        });
        assert_eq!(run.await.unwrap().unwrap(), "late");
        assert_eq!(fixture.store.concurrent_state_table_size(), 0);
    }
}

#[test]
fn a_stream_of_other_items_is_refused_before_the_guest_runs() {
    let Fixture {
        mut store,
        instance,
    } = Fixture::new("u8");
    let pass = instance.get_func(&store, "pass").unwrap();
    let mistyped = pass.typed::<(StreamReader<u16>,), (StreamReader<u8>,)>(&store);
    assert_says(mistyped, "type mismatch");
    let mistyped = pass.typed::<(StreamReader<u8>,), (FutureReader<u8>,)>(&store);
    assert_says(mistyped, "type mismatch");

    let mut results = [Val::Bool(false)];
    let wide = StreamReader::new(&mut store, vec![1u16]).unwrap();
    let wide = [Val::Stream(wide.try_into_stream_any(&mut store).unwrap())];
    assert_says(pass.call(&mut store, &wide, &mut results), "other items");

    let bytes = StreamReader::new(&mut store, Pieces(vec![1u8, 2], Rng::new())).unwrap();
    let bytes = [Val::Stream(bytes.try_into_stream_any(&mut store).unwrap())];
    pass.call(&mut store, &bytes, &mut results).unwrap();
    let [Val::Stream(back)] = results.clone() else {
        panic!("{results:?}")
    };
    assert_says(pass.call(&mut store, &bytes, &mut results), "passed on");
    assert_says(back.clone().try_into_stream_reader::<i8>(), "type mismatch");
    let back = back.try_into_stream_reader::<u8>().unwrap();
    let mut back = back.try_into::<String>(&mut store).unwrap_err();
    assert_says(back.close(&mut Fixture::new("u8").store), "another store");
    assert_eq!(back.try_into::<Vec<u8>>(&mut store).unwrap(), [1, 2]);
    drop(wide);
    assert_eq!(store.concurrent_state_table_size(), 0);
}
