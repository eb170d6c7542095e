import java.util.HashMap;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;

/** An input topic, and the source that fills it. */
final class Feed {
    /** A held change is sent after its member's next. Of `customers`, two in three have a next, so a tenth are late. */
    private static final int HELD_PERCENT = 15;

    final String topic;
    final Wire wire;
    final Checker checker;
    private final Source source;
    private final KafkaProducer<byte[], byte[]> producer;
    private final Map<Integer, Source.Change> held = new HashMap<>();
    private final SplittableRandom holding;
    private long millis = 1_750_000_000_000L;

    Feed(Workload workload, long seed, Variant variant, Checker checker, Broker broker, String topic, int lingerMillis) throws Exception {
        this.topic = topic;
        this.checker = checker;
        wire = variant.wire(workload);
        broker.create(topic, Map.of());
        producer = broker.producer(lingerMillis);
        holding = new SplittableRandom(~seed);
        source = new Source(workload, seed, variant.has("late") ? this::sendSomeLate : this::send, checker);
    }

    /** Sends this many more changes, as fast as it can. */
    void load(int count) {
        for (int i = 0; i < count; i++, millis += 7) {
            source.next(millis);
        }
        held.values().forEach(this::send);
        held.clear();
        producer.flush();
    }

    /** Sends all the changes at a steady rate, each stamped with the time of its sending. */
    void pace(int perSecond) {
        for (long due = System.nanoTime(); source.hasNext(); due += 1_000_000_000 / perSecond) {
            if (due - System.nanoTime() > 1_000_000) {
                LockSupport.parkNanos(due - System.nanoTime());
            }
            source.next(System.currentTimeMillis());
        }
        producer.flush();
    }

    private void sendSomeLate(Source.Change change) {
        boolean holds = !change.snapshot() && holding.nextInt(100) < HELD_PERCENT;
        if (holds && held.putIfAbsent(change.member(), change) == null) {
            return;
        }
        send(change);
        Source.Change overtaken = held.remove(change.member());
        if (overtaken != null) {
            send(overtaken);
        }
    }

    private void send(Source.Change change) {
        byte[] key = wire.key(change);
        producer.send(new ProducerRecord<>(topic, key, wire.value(change)));
        if (change.row() == null) {
            producer.send(new ProducerRecord<>(topic, key, null));
        }
    }
}
