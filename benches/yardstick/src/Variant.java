import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;

/** The words after the commas in dimstream's name, and the config that they ask for. With none it runs on its defaults. */
record Variant(List<String> words) {
    Variant(String spec) {
        this(List.of(spec.split(",")));
    }

    boolean has(String word) {
        return words.contains(word);
    }

    /** Contenders with the same backlog read the same topic. */
    String backlog() {
        return "backlog" + (has("avro") ? "-avro" : "") + (has("late") ? "-late" : "");
    }

    Wire wire(Workload workload) {
        return has("avro") ? new AvroWire(workload) : new JsonWire(workload);
    }

    String config(String name, String input, String output, Path state, Workload workload, Broker broker, Path folder) throws IOException {
        StringBuilder config = new StringBuilder("""
                kafka: {brokers: "%s", group: %s, properties: {%s}}
                state: {dir: "%s"}
                http: {listen: "127.0.0.1:%d"}
                workers: %s
                dimensions:
                """.formatted(broker.address, name, properties(), state, Broker.freePort(), setting("workers", "null")));
        String columns = workload.columns().stream()
                .map(c -> "      %s: {type: %s%s}\n".formatted(c.name(), c.type().config, c.overwrite() ? ", change: overwrite" : ""))
                .collect(Collectors.joining());
        String derived = when("rules", "      place: {type: string, expression: 'city + \", \" + region'}\n    compare: {ignore_case: true}\n");
        String source = when("by-key", ", keyed: false") + when("late", ", time_column: touched_at, time_format: epoch_millis")
                + when("rules", ", filter: 'owner_id >= 0 && name != \"\"'");
        if (has("avro")) {
            config.insert(0, "schema_registry: {url: \"" + AvroWire.registry() + "\"}\n");
            source += ", format: avro, schema_file: \"%s\", key_schema_file: \"%s\"".formatted(
                    Files.writeString(folder.resolve("value.avsc"), new AvroWire(workload).valueSchema()),
                    Files.writeString(folder.resolve("key.avsc"), AvroWire.KEY_SCHEMA));
        }
        // The last dimension is the one whose output is watched and checked.
        for (int left = Integer.parseInt(setting("dimensions", "1")) - 1; left >= 0; left--) {
            String suffix = left == 0 ? "" : "-" + left;
            config.append("""
                      customer%s:
                        key: [id]
                        columns:
                    %s%s    sources: [{topic: %s, envelope: debezium%s}]
                        output: {topic: %s%s}
                    """.formatted(suffix, columns, derived, input, source, output + suffix, when("avro", ", format: avro")));
        }
        return config.toString();
    }

    /** The words with a dot in their name are librdkafka's settings. */
    private String properties() {
        return words.stream().skip(1).filter(word -> word.matches("[^=]+\\.[^=]+=.*")).map(word -> word.replaceFirst("=(.*)", ": '$1'"))
                .collect(Collectors.joining(", "));
    }

    private String when(String word, String yaml) {
        return has(word) ? yaml : "";
    }

    private String setting(String name, String otherwise) {
        return words.stream().filter(word -> word.startsWith(name + "=")).map(word -> word.substring(name.length() + 1)).findFirst().orElse(otherwise);
    }
}
