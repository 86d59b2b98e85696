import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import java.util.function.Function;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.processor.api.FixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyProcessorContext;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.apache.kafka.streams.state.Stores;
import org.rocksdb.Options;

/**
 * Exactly-once deduplication within each partition with Kafka Streams, tuned for throughput.
 *
 * <pre>java StreamsDedup INPUT OUTPUT key|header:NAME|json:MEMBER SETTING=VALUE...</pre>
 *
 * It is given every advantage. Its key-value store is faster than the usual window store because it never expires
 * anything, it does not repartition, and it does not validate a value beyond the id.
 */
public class StreamsDedup {
  static final JsonFactory JSON = new JsonFactory();

  /** Carries a record's input partition to the sink, which runs on the same thread. */
  static final ThreadLocal<Optional<Set<Integer>>> PARTITION = new ThreadLocal<>();

  interface Identity extends Function<FixedKeyRecord<byte[], byte[]>, byte[]> {}

  @SuppressWarnings("removal") // a StreamPartitioner has no other abstract method
  public static void main(String[] args) {
    var identity = identity(args[2]);
    var bytes = Serdes.ByteArray();
    var builder = new StreamsBuilder();
    builder.addStateStore(Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore("ids"), bytes, bytes));
    builder
        .stream(args[0], Consumed.with(bytes, bytes))
        .processValues(() -> new KeepFirst(identity), "ids")
        .to(args[1], Produced.with(bytes, bytes, (topic, key, value, partitions) -> PARTITION.get()));

    var settings = new Properties();
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("num.stream.threads", Runtime.getRuntime().availableProcessors());
    settings.put("rocksdb.config.setter", MemtableFilter.class);
    settings.put("producer.batch.size", 512 * 1024);
    settings.put("consumer.max.poll.records", 10000);
    // The threads join one by one, and each hears of the next only at a heartbeat.
    settings.put("heartbeat.interval.ms", 200);
    settings.put("send.buffer.bytes", -1);
    settings.put("receive.buffer.bytes", -1);
    for (int i = 3; i < args.length; i++) {
      String[] setting = args[i].split("=", 2);
      settings.put(setting[0], setting[1]);
    }
    run(new KafkaStreams(builder.build(), settings));
  }

  /** Exits with 1 on a failure, and with 0 on SIGTERM. */
  static void run(KafkaStreams streams) {
    streams.setStateListener(
        (state, previous) -> {
          if (state == KafkaStreams.State.ERROR) {
            Runtime.getRuntime().halt(1);
          }
        });
    Runnable stop =
        () -> {
          // Without leaving, a restart would wait for the old session to time out.
          var leave = CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP);
          Runtime.getRuntime().halt(streams.close(leave) ? 0 : 1);
        };
    Runtime.getRuntime().addShutdownHook(new Thread(stop));
    streams.start();
  }

  static Identity identity(String part) {
    String name = part.substring(part.indexOf(':') + 1);
    if (part.startsWith("json:")) {
      return record -> member(record.value(), name);
    }
    if (part.startsWith("header:")) {
      return record -> {
        Header header = record.headers().lastHeader(name);
        return header == null ? null : header.value();
      };
    }
    return FixedKeyRecord::key;
  }

  static byte[] member(byte[] value, String name) {
    try (JsonParser parser = JSON.createParser(value)) {
      parser.nextToken();
      while (parser.nextToken() == JsonToken.FIELD_NAME) {
        boolean wanted = parser.currentName().equals(name);
        parser.nextToken();
        if (wanted) {
          return parser.getText().getBytes(StandardCharsets.UTF_8);
        }
        parser.skipChildren();
      }
      return null;
    } catch (IOException notJson) {
      return null;
    }
  }

  /** Nearly every look-up is a miss. Streams filters those for files; this does for the memtable too. */
  public static class MemtableFilter implements RocksDBConfigSetter {
    @Override
    public void setConfig(String store, Options options, Map<String, Object> settings) {
      options.setMemtableWholeKeyFiltering(true);
      options.setMemtablePrefixBloomSizeRatio(0.03);
    }

    @Override
    public void close(String store, Options options) {}
  }

  /** Forwards a record unless its id is stored. */
  static class KeepFirst implements FixedKeyProcessor<byte[], byte[], byte[]> {
    final Identity identity;
    FixedKeyProcessorContext<byte[], byte[]> context;
    KeyValueStore<byte[], byte[]> ids;
    Optional<Set<Integer>> partition;

    KeepFirst(Identity identity) {
      this.identity = identity;
    }

    @Override
    public void init(FixedKeyProcessorContext<byte[], byte[]> context) {
      this.context = context;
      ids = context.getStateStore("ids");
      partition = Optional.of(Set.of(context.taskId().partition()));
    }

    @Override
    public void process(FixedKeyRecord<byte[], byte[]> record) {
      byte[] id = identity.apply(record);
      if (id == null || ids.putIfAbsent(id, ByteBuffer.allocate(8).putLong(record.timestamp()).array()) == null) {
        PARTITION.set(partition);
        context.forward(record);
      }
    }
  }
}
