import java.util.Map;

/** A format: how changes are written in it, and how events are read back. */
interface Wire {
    byte[] key(Source.Change change);

    byte[] value(Source.Change change);

    long surrogateKey(byte[] key);

    /** An event's fields, spelled as in JSON. */
    Map<String, String> fields(byte[] event);
}
