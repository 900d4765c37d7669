// Iceberg's Java library, as a REST catalog and as the engine that maintains a table.
// It listens on a loopback port, which it prints, until its standard input ends.
//
//   /v1/...                  the REST catalog, whose warehouse is the first argument
//   POST /run/COMMAND[/N]    the body is a table's location, or its name in the catalog

import com.fasterxml.jackson.annotation.JsonAutoDetect;
import com.fasterxml.jackson.annotation.PropertyAccessor;
import com.fasterxml.jackson.databind.*;
import com.sun.net.httpserver.*;
import java.io.*;
import java.net.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.Executors;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.*;
import org.apache.iceberg.catalog.*;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.*;
import org.apache.iceberg.deletes.*;
import org.apache.iceberg.exceptions.*;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.inmemory.InMemoryCatalog;
import org.apache.iceberg.io.*;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.rest.*;
import org.apache.iceberg.rest.requests.*;
import org.apache.iceberg.rest.responses.*;

public class IcebergJava {
    static final Configuration HADOOP = new Configuration();
    static final ObjectMapper JSON = new ObjectMapper();
    static final InMemoryCatalog CATALOG = new InMemoryCatalog();
    static RESTCatalog client;

    public static void main(String[] arguments) throws Exception {
        // The default file system keeps checksums beside files, which other writers do not update.
        HADOOP.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem");
        JSON.setVisibility(PropertyAccessor.FIELD, JsonAutoDetect.Visibility.ANY);
        JSON.configure(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES, false);
        JSON.setPropertyNamingStrategy(PropertyNamingStrategies.KEBAB_CASE);
        RESTSerializers.registerAll(JSON);
        CATALOG.initialize("test", Map.of("warehouse", arguments[0]));

        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.createContext("/", IcebergJava::serve);
        server.setExecutor(Executors.newCachedThreadPool());
        server.start();
        int port = server.getAddress().getPort();
        client = new RESTCatalog();
        client.setConf(HADOOP);
        client.initialize("test", Map.of("uri", "http://127.0.0.1:" + port, "io-impl", "org.apache.iceberg.hadoop.HadoopFileIO"));
        System.out.println(port);
        System.in.readAllBytes();
        System.exit(0);
    }

    static void serve(HttpExchange exchange) throws IOException {
        String[] path = exchange.getRequestURI().getRawPath().substring(1).split("/");
        String body = new String(exchange.getRequestBody().readAllBytes(), StandardCharsets.UTF_8);
        int status = 200;
        Object answer;
        try {
            answer = path[0].equals("run") ? run(path, body) : route(exchange.getRequestMethod(), path, body);
        } catch (Throwable failure) {
            status = statusOf(failure);
            if (status == 500)
                failure.printStackTrace();
            answer = ErrorResponse.builder().responseCode(status).withType(failure.getClass().getSimpleName())
                .withMessage(String.valueOf(failure.getMessage())).build();
        }
        byte[] bytes = JSON.writeValueAsBytes(answer);
        exchange.getResponseHeaders().set("Content-Type", "application/json");
        exchange.sendResponseHeaders(status, bytes.length);
        exchange.getResponseBody().write(bytes);
        exchange.close();
    }

    // The catalog

    static int statusOf(Throwable failure) {
        if (failure instanceof NoSuchTableException || failure instanceof NoSuchNamespaceException)
            return 404;
        if (failure instanceof CommitFailedException || failure instanceof AlreadyExistsException)
            return 409;
        boolean isBadRequest = failure instanceof IllegalArgumentException
            || failure instanceof ValidationException || failure instanceof JsonMappingException;
        return isBadRequest ? 400 : 500;
    }

    static synchronized Object route(String method, String[] path, String body) throws IOException {
        if (path[1].equals("config"))
            return ConfigResponse.builder().build();
        if (path.length == 2)
            return CatalogHandlers.createNamespace(CATALOG, JSON.readValue(body, CreateNamespaceRequest.class));
        Namespace namespace = RESTUtil.decodeNamespace(path[2]);
        if (path.length == 3)
            return CatalogHandlers.loadNamespace(CATALOG, namespace);
        if (!CATALOG.namespaceExists(namespace))
            throw new NoSuchNamespaceException("Namespace does not exist: %s", namespace);
        if (path.length == 4)
            return CatalogHandlers.createTable(CATALOG, namespace, JSON.readValue(body, CreateTableRequest.class));
        TableIdentifier name = TableIdentifier.of(namespace, RESTUtil.decodeString(path[4]));
        if (path.length > 5)
            return Map.of(); // a report of metrics
        if (method.equals("GET"))
            return CatalogHandlers.loadTable(CATALOG, name);
        return CatalogHandlers.updateTable(CATALOG, name, JSON.readValue(body, UpdateTableRequest.class));
    }

    // Maintenance

    static Object run(String[] path, String name) throws IOException {
        if (path[1].equals("drop"))
            return CATALOG.dropTable(TableIdentifier.of("default", name), false);
        Table table = name.contains("/") ? new HadoopTables(HADOOP).load(name) : client.loadTable(TableIdentifier.of("default", name));
        switch (path[1]) {
        case "rows" -> {
            List<Map<String, Object>> rows = new ArrayList<>();
            for (FileScanTask task : table.newScan().planFiles())
                for (Record row : liveRows(table, task))
                    rows.add(asMap(row));
            return rows;
        }
        case "count-snapshots" -> {
            return ((HasTableOperations) table).operations().current().snapshots().size();
        }
        case "compact" -> compact(table);
        case "rewrite-deletes" -> rewriteDeletes(table);
        case "rewrite-manifests" -> table.rewriteManifests().clusterBy(file -> 0).commit();
        case "expire" -> table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(1).commit();
        case "remove-orphans" -> removeOrphans(table);
        case "roll-back" -> table.manageSnapshots().rollbackTo(Long.parseLong(path[2])).commit();
        case "set-current" -> table.manageSnapshots().setCurrentSnapshot(Long.parseLong(path[2])).commit();
        case "set-property" -> table.updateProperties().set(path[2], path[3]).commit();
        case "snapshot" -> { }
        default -> throw new IllegalArgumentException("there is no command " + path[1]);
        }
        table.refresh();
        return table.currentSnapshot().snapshotId();
    }

    static Map<String, Object> asMap(Record row) {
        Map<String, Object> values = new LinkedHashMap<>();
        for (var field : row.struct().fields()) {
            Object value = row.getField(field.name());
            values.put(field.name(), value == null || value instanceof Number ? value : value.toString());
        }
        return values;
    }

    static List<Record> read(Table table, ContentFile<?> file, Schema schema) throws IOException {
        List<Record> rows = new ArrayList<>();
        try (CloseableIterable<Record> all = Parquet.read(table.io().newInputFile(file.path().toString())).project(schema)
                 .createReaderFunc(type -> GenericParquetReaders.buildReader(schema, type)).build()) {
            all.forEach(rows::add);
        }
        return rows;
    }

    static SortedSet<Long> deletedPositions(Table table, FileScanTask task) throws IOException {
        SortedSet<Long> positions = new TreeSet<>();
        for (DeleteFile deletes : task.deletes())
            for (Record delete : read(table, deletes, DeleteSchemaUtil.pathPosSchema()))
                if (delete.get(0).toString().equals(task.file().path().toString()))
                    positions.add((Long) delete.get(1));
        return positions;
    }

    static List<Record> liveRows(Table table, FileScanTask task) throws IOException {
        Set<Long> deleted = deletedPositions(table, task);
        List<Record> live = new ArrayList<>();
        long position = 0;
        for (Record row : read(table, task.file(), table.schema()))
            if (!deleted.contains(position++))
                live.add(row);
        return live;
    }

    static Collection<List<FileScanTask>> tasksByPartition(Table table) {
        Map<String, List<FileScanTask>> groups = new TreeMap<>();
        for (FileScanTask task : table.newScan().planFiles())
            groups.computeIfAbsent(task.spec().partitionToPath(task.file().partition()), key -> new ArrayList<>()).add(task);
        return groups.values();
    }

    static OutputFile newFile(Table table) {
        return table.io().newOutputFile(table.locationProvider().newDataLocation(UUID.randomUUID() + ".parquet"));
    }

    // As Spark's rewrite_data_files does, it leaves the files of deletes dangling.
    static void compact(Table table) throws IOException {
        Snapshot base = table.currentSnapshot();
        RewriteFiles rewrite = table.newRewrite().validateFromSnapshot(base.snapshotId()).dataSequenceNumber(base.sequenceNumber());
        for (List<FileScanTask> tasks : tasksByPartition(table)) {
            DataWriter<Record> writer = Parquet.writeData(newFile(table)).forTable(table).withSpec(tasks.get(0).spec())
                .withPartition(tasks.get(0).file().partition()).createWriterFunc(GenericParquetWriter::buildWriter).build();
            for (FileScanTask task : tasks) {
                liveRows(table, task).forEach(writer::write);
                rewrite.deleteFile(task.file());
            }
            writer.close();
            rewrite.addFile(writer.toDataFile());
        }
        rewrite.commit();
    }

    // One file of deleted positions for each partition.
    static void rewriteDeletes(Table table) throws IOException {
        RewriteFiles rewrite = table.newRewrite().validateFromSnapshot(table.currentSnapshot().snapshotId());
        for (List<FileScanTask> tasks : tasksByPartition(table)) {
            tasks.removeIf(task -> task.deletes().isEmpty());
            if (tasks.isEmpty())
                continue;
            tasks.sort(Comparator.comparing(task -> task.file().path().toString()));
            PositionDeleteWriter<Record> writer = Parquet.writeDeletes(newFile(table)).setAll(table.properties())
                .withSpec(tasks.get(0).spec()).withPartition(tasks.get(0).file().partition()).buildPositionWriter();
            long sequenceNumber = 0;
            for (FileScanTask task : tasks) {
                for (long position : deletedPositions(table, task))
                    writer.write(PositionDelete.<Record>create().set(task.file().path(), position, null));
                for (DeleteFile deletes : task.deletes()) {
                    rewrite.deleteFile(deletes);
                    sequenceNumber = Math.max(sequenceNumber, deletes.dataSequenceNumber());
                }
            }
            writer.close();
            rewrite.addFile(writer.toDeleteFile(), sequenceNumber);
        }
        rewrite.commit();
    }

    // The library's core has no such action, so this does what Spark's does.
    static void removeOrphans(Table table) throws IOException {
        List<String> needed = new ArrayList<>(ReachableFileUtil.metadataFileLocations(table, false));
        needed.add(ReachableFileUtil.versionHintLocation(table));
        for (Snapshot snapshot : table.snapshots()) {
            needed.add(snapshot.manifestListLocation());
            snapshot.allManifests(table.io()).forEach(manifest -> needed.add(manifest.path()));
            for (ManifestFile manifest : snapshot.dataManifests(table.io()))
                ManifestFiles.readPaths(manifest, table.io()).forEach(needed::add);
            for (ManifestFile manifest : snapshot.deleteManifests(table.io()))
                ManifestFiles.readDeleteManifest(manifest, table.io(), table.specs()).forEach(file -> needed.add(file.path().toString()));
        }
        needed.replaceAll(location -> new File(location).getName());
        try (var paths = java.nio.file.Files.walk(new File(table.location().replaceFirst("^file:", "")).toPath())) {
            paths.map(path -> path.toFile()).filter(file -> file.isFile() && !needed.contains(file.getName())).forEach(File::delete);
        }
    }
}
