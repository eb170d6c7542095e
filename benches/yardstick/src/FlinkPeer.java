import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;

/** The job on Flink: DataStream API, RocksDB with incremental checkpoints, exactly-once sink. Arguments as in Contender. */
public final class FlinkPeer {
    private static final class Parse implements KafkaRecordDeserializationSchema<Scd.Change> {
        private static final long serialVersionUID = 1;
        private final String workload;
        private transient Scd scd;

        Parse(String workload) {
            this.workload = workload;
        }

        @Override
        public void open(DeserializationSchema.InitializationContext context) {
            scd = new Scd(workload);
        }

        @Override
        public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<Scd.Change> out) throws IOException {
            if (record.value() != null) {
                out.collect(scd.parse(record.value()));
            }
        }

        @Override
        public TypeInformation<Scd.Change> getProducedType() {
            return TypeInformation.of(Scd.Change.class);
        }
    }

    private static final class Step extends KeyedProcessFunction<Long, Scd.Change, Scd.Event> implements CheckpointedFunction {
        private static final long serialVersionUID = 1;
        private final String workload;
        private transient Scd scd;
        private transient ValueState<byte[]> member;
        private transient ListState<Long> counter;
        private long issued;

        Step(String workload) {
            this.workload = workload;
        }

        @Override
        public void initializeState(FunctionInitializationContext context) throws Exception {
            scd = new Scd(workload);
            member = context.getKeyedStateStore().getState(new ValueStateDescriptor<>("member", byte[].class));
            counter = context.getOperatorStateStore().getListState(new ListStateDescriptor<>("counter", Long.class));
            counter.get().forEach(stored -> issued = stored);
        }

        @Override
        public void snapshotState(FunctionSnapshotContext context) throws Exception {
            counter.update(List.of(issued));
        }

        @Override
        public void processElement(Scd.Change change, Context context, Collector<Scd.Event> out) throws IOException {
            int task = getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
            byte[] state = scd.apply(member.value(), change, () -> issued++ * Workload.PARTITIONS + task + 1, out::collect);
            if (state != null) {
                member.update(state);
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Map<String, String> settings = new HashMap<>(Map.of("parallelism.default", "2", "pipeline.object-reuse", "true",
                "state.backend.type", "rocksdb", "state.backend.rocksdb.use-bloom-filter", "true", "state.backend.rocksdb.localdir", args[4],
                "taskmanager.memory.managed.size", "768m", "execution.checkpointing.incremental", "true",
                "execution.checkpointing.dir", "file://" + args[4] + "/checkpoints", "rest.bind-address", "127.0.0.1", "jobmanager.bind-host", "127.0.0.1"));
        for (int i = 5; i < args.length; i++) {
            settings.put(args[i].split("=")[0], args[i].split("=")[1]);
        }
        String output = args[3] + ".out";
        StreamExecutionEnvironment flink = StreamExecutionEnvironment.getExecutionEnvironment(Configuration.fromMap(settings));
        flink.fromSource(KafkaSource.<Scd.Change>builder().setBootstrapServers(args[1]).setTopics(args[2]).setGroupId(args[3])
                        .setProperty("isolation.level", "read_committed").setDeserializer(new Parse(args[0])).build(), WatermarkStrategy.noWatermarks(), "in")
                .keyBy(change -> change.member, TypeInformation.of(Long.class))
                .process(new Step(args[0]))
                .sinkTo(KafkaSink.<Scd.Event>builder().setBootstrapServers(args[1]).setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                        .setTransactionalIdPrefix(args[3]).setTransactionNamingStrategy(TransactionNamingStrategy.INCREMENTING)
                        .setProperty("transaction.timeout.ms", "600000").setProperty("compression.type", "lz4")
                        .setProperty("batch.size", "262144").setProperty("linger.ms", "100")
                        .setRecordSerializer((event, context, time) -> new ProducerRecord<>(output, event.partition(), event.key(), event.json))
                        .build());
        flink.execute();
    }
}
