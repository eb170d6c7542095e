import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Changes as Kafka Connect's JSON converter writes them. */
final class JsonWire implements Wire {
    private final Workload workload;
    private final String keySchema, valueSchema;

    JsonWire(Workload workload) {
        this.workload = workload;
        keySchema = struct("\"name\":\"shop.public.customers.Key\"", field("\"type\":\"int64\"", "id"));
        valueSchema = envelopeSchema();
    }

    @Override
    public byte[] key(Source.Change change) {
        return wrap(keySchema, "{\"id\":" + change.member() + "}");
    }

    @Override
    public byte[] value(Source.Change change) {
        String[] row = change.row();
        long millis = change.millis();
        String times = "\"ts_ms\":" + millis + ",\"ts_us\":" + millis + "000,\"ts_ns\":" + millis + "000000";
        StringBuilder json = new StringBuilder(1024).append("{\"before\":").append(row == null ? "{\"id\":" + change.member() + "}" : "null").append(",\"after\":");
        if (row == null) {
            json.append("null");
        } else {
            for (int c = 0; c < row.length; c++) {
                Workload.Type type = workload.columns().get(c).type();
                String quote = type == Workload.Type.STRING || type == Workload.Type.MONEY ? "\"" : "";
                json.append(c == 0 ? "{\"" : ",\"").append(workload.columns().get(c).name()).append("\":").append(quote).append(row[c]).append(quote);
            }
            json.append(",\"touched_at\":").append(millis).append('}');
        }
        json.append(",\"source\":{\"version\":\"3.7.1.Final\",\"connector\":\"postgresql\",\"name\":\"shop\",").append(times)
                .append(",\"snapshot\":\"").append(change.snapshot()).append("\",\"db\":\"shop\",\"sequence\":\"")
                .append(change.sequence().replace("\"", "\\\""))
                .append("\",\"schema\":\"public\",\"table\":\"customers\",\"txId\":").append(change.transaction())
                .append(",\"lsn\":").append(change.lsn()).append(",\"xmin\":null},\"transaction\":null,\"op\":\"")
                .append(change.op()).append("\",").append(times).append('}');
        return wrap(valueSchema, json.toString());
    }

    @Override
    public long surrogateKey(byte[] key) {
        String text = new String(key, StandardCharsets.UTF_8), opening = "{\"surrogate_key\":";
        return text.startsWith(opening) && text.endsWith("}") ? Long.parseLong(text, opening.length(), text.length() - 1, 10) : Long.MIN_VALUE;
    }

    @Override
    public Map<String, String> fields(byte[] event) {
        return Checker.fields(event);
    }

    private byte[] wrap(String schema, String payload) {
        return (workload.wrapped() ? "{\"schema\":" + schema + ",\"payload\":" + payload + "}" : payload).getBytes(StandardCharsets.UTF_8);
    }

    private String envelopeSchema() {
        String row = workload.columns().stream().map(c -> field(c.type().connectSchema, c.name())).collect(Collectors.joining(","))
                + "," + fields("int64", "touched_at");
        String source = fields("string", "version", "connector", "name", "snapshot", "db", "sequence", "schema", "table") + ","
                + fields("int64", "ts_ms", "ts_us", "ts_ns", "txId", "lsn", "xmin");
        return struct("\"name\":\"shop.public.customers.Envelope\"", String.join(",",
                struct("\"name\":\"shop.public.customers.Value\",\"field\":\"before\"", row),
                struct("\"name\":\"shop.public.customers.Value\",\"field\":\"after\"", row),
                struct("\"name\":\"io.debezium.connector.postgresql.Source\",\"field\":\"source\"", source),
                struct("\"name\":\"event.block\",\"field\":\"transaction\"", fields("string", "id")),
                fields("string", "op"), fields("int64", "ts_ms", "ts_us", "ts_ns")));
    }

    private static String struct(String naming, String fields) {
        return "{\"type\":\"struct\",\"fields\":[" + fields + "],\"optional\":true," + naming + "}";
    }

    private static String fields(String type, String... names) {
        return IntStream.range(0, names.length).mapToObj(i -> field("\"type\":\"" + type + "\"", names[i])).collect(Collectors.joining(","));
    }

    private static String field(String type, String name) {
        return "{" + type + ",\"optional\":true,\"field\":\"" + name + "\"}";
    }
}
