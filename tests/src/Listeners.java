// An agent that opens more JMX ports in a test node. listeners.rs says which there are.

import java.lang.instrument.Instrumentation;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.rmi.registry.LocateRegistry;
import java.rmi.registry.Registry;
import java.rmi.server.RMIClientSocketFactory;
import java.rmi.server.RMIServerSocketFactory;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.management.remote.JMXServiceURL;
import javax.management.remote.rmi.RMIConnectorServer;
import javax.management.remote.rmi.RMIJRMPServerImpl;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLServerSocket;
import javax.net.ssl.TrustManagerFactory;
import javax.rmi.ssl.SslRMIClientSocketFactory;

public class Listeners {
    private static final int BACKLOG = 50;

    /** RMI holds what it exports only weakly. */
    private static final List<Object> KEPT = new ArrayList<>();

    public static void premain(String host, Instrumentation instrumentation) throws Exception {
        InetAddress address = InetAddress.getByName(host);
        RMIServerSocketFactory plain = port -> new ServerSocket(port, BACKLOG, address);
        // Cassandra's local-only JMX sets the same, a moment later.
        System.setProperty("java.rmi.server.hostname", "127.0.0.1");

        Integer open = Integer.getInteger("listeners.open");
        if (open != null) {
            register(serve(open, null, plain, Map.of()), open, null, plain);
        }

        Integer password = Integer.getInteger("listeners.password");
        if (password != null) {
            serveAsCassandraDoes(password);
        }

        Integer tls = Integer.getInteger("listeners.tls");
        if (tls != null) {
            RMIClientSocketFactory clients = new SslRMIClientSocketFactory();
            RMIServerSocketFactory encrypted = encrypted(address);
            Map<String, String> logins = Map.of(
                "jmx.remote.x.password.file", "jmxremote.password",
                "jmx.remote.x.access.file", "jmxremote.access");

            RMIJRMPServerImpl server = serve(tls, clients, encrypted, logins);
            register(server, tls, clients, encrypted);
            register(server, Integer.getInteger("listeners.plain_registry"), null, plain);
        }

        Integer jolokia1 = Integer.getInteger("listeners.jolokia_1");
        if (jolokia1 != null) {
            startJolokia1("discoveryEnabled=false,host=" + host + ",port=" + jolokia1, instrumentation);
        }
    }

    /** Jolokia 1 and 2 have classes of the same names, so this one gets a class loader to itself. */
    private static void startJolokia1(String options, Instrumentation instrumentation) throws Exception {
        URL[] jar = {Path.of(System.getProperty("listeners.jolokia_1_jar")).toUri().toURL()};
        ClassLoader loader = new URLClassLoader(jar, ClassLoader.getPlatformClassLoader());
        Thread thread = Thread.currentThread();
        ClassLoader usual = thread.getContextClassLoader();

        thread.setContextClassLoader(loader);
        loader.loadClass("org.jolokia.jvmagent.JvmAgent")
            .getMethod("premain", String.class, Instrumentation.class)
            .invoke(null, options, instrumentation);
        thread.setContextClassLoader(usual);
    }

    /** Has Cassandra's own code open the port, with the properties that cassandra-env.sh sets. */
    private static void serveAsCassandraDoes(int port) throws Exception {
        Map<String, String> properties = Map.of(
            "com.sun.management.jmxremote.authenticate", "true",
            "com.sun.management.jmxremote.password.file", "jmxremote.password",
            "com.sun.management.jmxremote.access.file", "jmxremote.access");

        properties.forEach(System::setProperty);
        boolean isLocalOnly = true;
        KEPT.add(Class.forName("org.apache.cassandra.utils.JMXServerUtils")
            .getMethod("createJMXServer", int.class, boolean.class)
            .invoke(null, port, isLocalOnly));
        properties.keySet().forEach(System::clearProperty);
    }

    private static RMIJRMPServerImpl serve(
        int port,
        RMIClientSocketFactory clients,
        RMIServerSocketFactory sockets,
        Map<String, String> logins
    ) throws Exception {
        Map<String, Object> settings = new HashMap<>(logins);
        settings.put("jmx.remote.x.daemon", "true");

        RMIJRMPServerImpl server = new RMIJRMPServerImpl(port, clients, sockets, settings);
        JMXServiceURL url = new JMXServiceURL("rmi", "127.0.0.1", port);
        RMIConnectorServer connector = new RMIConnectorServer(
            url, settings, server, ManagementFactory.getPlatformMBeanServer());
        connector.start();
        KEPT.add(connector);
        return server;
    }

    private static void register(
        RMIJRMPServerImpl server,
        int port,
        RMIClientSocketFactory clients,
        RMIServerSocketFactory sockets
    ) throws Exception {
        Registry registry = LocateRegistry.createRegistry(port, clients, sockets);
        registry.bind("jmxrmi", server.toStub());
        KEPT.add(registry);
    }

    /** Sockets that show the certificate `named`, and ask for one that `ca` has signed. */
    private static RMIServerSocketFactory encrypted(InetAddress address) throws Exception {
        Path certs = Path.of(System.getProperty("listeners.certs"));
        char[] password = "unused".toCharArray();

        KeyStore store = KeyStore.getInstance("JKS");
        store.load(null, null);
        Certificate[] chain = {certificate(certs.resolve("named.pem"))};
        store.setKeyEntry("node", key(certs.resolve("named.key")), password, chain);
        store.setCertificateEntry("ca", certificate(certs.resolve("ca.pem")));

        KeyManagerFactory keys = KeyManagerFactory.getInstance("SunX509");
        keys.init(store, password);
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(store);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(keys.getKeyManagers(), trust.getTrustManagers(), null);

        return port -> {
            SSLServerSocket socket = (SSLServerSocket)
                context.getServerSocketFactory().createServerSocket(port, BACKLOG, address);
            socket.setNeedClientAuth(true);
            return socket;
        };
    }

    private static Certificate certificate(Path file) throws Exception {
        try (var pem = Files.newInputStream(file)) {
            return CertificateFactory.getInstance("X.509").generateCertificate(pem);
        }
    }

    private static PrivateKey key(Path file) throws Exception {
        String base64 = Files.readString(file).replaceAll("-----[A-Z ]+-----", "");
        byte[] der = Base64.getMimeDecoder().decode(base64);
        return KeyFactory.getInstance("EC").generatePrivate(new PKCS8EncodedKeySpec(der));
    }
}
