import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.LocalDate;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;

/** The same changes as JsonWire's, field for field, in Avro with the schemas in files. Every field but a key's may be null. */
final class AvroWire implements Wire {
    static final String KEY_SCHEMA = record("Key", "{\"name\":\"id\",\"type\":\"long\"}");
    private static final String TEXT = "\"string\"", NUMBER = "\"long\"";
    private static final int FRAMING_BYTES = 5;

    private final Workload workload;

    AvroWire(Workload workload) {
        this.workload = workload;
    }

    /** Starts a stand-in for the registry that output schemas go to, which is asked only at the start. Returns its URL. */
    static String registry() throws IOException {
        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/", exchange -> {
            byte[] answer = "{\"id\":1}".getBytes(StandardCharsets.UTF_8);
            exchange.getRequestBody().readAllBytes();
            exchange.sendResponseHeaders(200, answer.length);
            exchange.getResponseBody().write(answer);
            exchange.close();
        });
        server.start();
        return "http://127.0.0.1:" + server.getAddress().getPort();
    }

    String valueSchema() {
        String row = workload.columns().stream().map(c -> fields(switch (c.type()) {
            case LONG -> NUMBER;
            case STRING -> TEXT;
            case BOOLEAN -> "\"boolean\"";
            case DATE -> "{\"type\":\"int\",\"connect.name\":\"io.debezium.time.Date\"}";
            case MONEY -> "{\"type\":\"bytes\",\"logicalType\":\"decimal\",\"precision\":12,\"scale\":2}";
        }, c.name())).collect(Collectors.joining(","));
        String times = fields(NUMBER, "ts_ms", "ts_us", "ts_ns");
        String source = String.join(",", fields(TEXT, "version", "connector", "name", "snapshot", "db", "sequence", "schema", "table"), times,
                fields(NUMBER, "txId", "lsn", "xmin"));
        return record("Envelope", String.join(",", fields(record("Value", row + "," + fields(NUMBER, "touched_at")), "before"),
                fields("\"Value\"", "after"), fields(record("Source", source), "source"), fields(TEXT, "transaction", "op"), times));
    }

    @Override
    public byte[] key(Source.Change change) {
        return new Out().number(change.member()).toByteArray();
    }

    @Override
    public byte[] value(Source.Change change) {
        Out out = new Out();
        String[] row = change.row();
        if (row == null) {
            out.present().present().number(change.member()).nulls(workload.columns().size()).nulls(1);
        } else {
            out.nulls(1).present();
            for (int c = 0; c < row.length; c++) {
                out.present();
                switch (workload.columns().get(c).type()) {
                    case LONG, DATE -> out.number(Long.parseLong(row[c]));
                    case BOOLEAN -> out.write(Boolean.parseBoolean(row[c]) ? 1 : 0);
                    case STRING -> out.bytes(row[c].getBytes(StandardCharsets.UTF_8));
                    case MONEY -> out.bytes(Base64.getDecoder().decode(row[c]));
                }
            }
            out.numbers(change.millis());
        }
        long[] times = {change.millis(), change.millis() * 1000, change.millis() * 1_000_000};
        return out.present().texts("3.7.1.Final", "postgresql", "shop", Boolean.toString(change.snapshot()), "shop", change.sequence(), "public", "customers")
                .numbers(times).numbers(change.transaction(), change.lsn()).nulls(2).texts(change.op()).numbers(times).toByteArray();
    }

    @Override
    public long surrogateKey(byte[] key) {
        return number(ByteBuffer.wrap(key).position(FRAMING_BYTES));
    }

    @Override
    public Map<String, String> fields(byte[] event) {
        ByteBuffer in = ByteBuffer.wrap(event).position(FRAMING_BYTES);
        Map<String, String> fields = new HashMap<>(128);
        fields.put("event", optional(in, Workload.Type.STRING));
        fields.put("surrogate_key", Long.toString(number(in)));
        workload.columns().forEach(column -> fields.put(column.name(), optional(in, column.type())));
        fields.put("version", optional(in, Workload.Type.LONG));
        for (String name : new String[] {"valid_from", "valid_to"}) {
            fields.put(name, number(in) == 0 ? null : Instant.EPOCH.plus(number(in), ChronoUnit.MICROS).toString());
        }
        fields.put("is_current", optional(in, Workload.Type.BOOLEAN));
        return fields;
    }

    private static String optional(ByteBuffer in, Workload.Type type) {
        return number(in) == 0 ? null : switch (type) {
            case LONG -> Long.toString(number(in));
            case BOOLEAN -> Boolean.toString(in.get() != 0);
            case DATE -> LocalDate.ofEpochDay(number(in)).toString();
            case STRING -> new String(bytes(in), StandardCharsets.UTF_8);
            case MONEY -> new BigDecimal(new BigInteger(bytes(in)), 2).toPlainString();
        };
    }

    private static byte[] bytes(ByteBuffer in) {
        byte[] bytes = new byte[(int) number(in)];
        in.get(bytes);
        return bytes;
    }

    private static long number(ByteBuffer in) {
        long zigzag = 0;
        for (int shift = 0, next = -1; next < 0; shift += 7) {
            next = in.get();
            zigzag |= (next & 0x7fL) << shift;
        }
        return zigzag >>> 1 ^ -(zigzag & 1);
    }

    private static String record(String name, String fields) {
        return "{\"type\":\"record\",\"name\":\"" + name + "\",\"fields\":[" + fields + "]}";
    }

    private static String fields(String type, String... names) {
        return Arrays.stream(names).map(name -> "{\"name\":\"" + name + "\",\"type\":[\"null\"," + type + "]}").collect(Collectors.joining(","));
    }

    private static final class Out extends ByteArrayOutputStream {
        Out number(long number) {
            long zigzag = number << 1 ^ number >> 63;
            for (; zigzag >>> 7 != 0; zigzag >>>= 7) {
                write((int) zigzag | 0x80);
            }
            write((int) zigzag);
            return this;
        }

        Out present() {
            return number(1);
        }

        Out nulls(int count) {
            writeBytes(new byte[count]);
            return this;
        }

        void bytes(byte[] bytes) {
            number(bytes.length).writeBytes(bytes);
        }

        Out numbers(long... numbers) {
            for (long number : numbers) {
                present().number(number);
            }
            return this;
        }

        Out texts(String... texts) {
            for (String text : texts) {
                present().bytes(text.getBytes(StandardCharsets.UTF_8));
            }
            return this;
        }
    }
}
